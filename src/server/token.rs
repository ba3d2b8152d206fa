//! The bearer token for HTTP. It is made once, so that editors' settings stay good.

use anyhow::{Result, anyhow};
use base64::Engine;

use crate::os::home::{self, Home};

pub fn load(home: &Home) -> Result<String> {
    let path = home.token_file();
    if let Ok(stored) = std::fs::read_to_string(&path)
        && !stored.trim().is_empty()
    {
        return Ok(stored.trim().into());
    }
    let mut random = [0; 32];
    getrandom::fill(&mut random).map_err(|error| anyhow!("no randomness for a token: {error}"))?;
    let token = base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(random);
    home::write_private(&path, token.as_bytes())?;
    Ok(token)
}
