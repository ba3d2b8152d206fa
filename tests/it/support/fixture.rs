//! Several files in one string.

use super::World;

const HEADER: &str = ";;- ";

impl World {
    /// A world whose project holds the files of a fixture; see [`Self::write_files`].
    #[track_caller]
    pub fn with_files(fixture: &str) -> Self {
        let world = Self::new();
        world.write_files(fixture);
        world
    }

    /// Writes files into the project. A line such as `;;- src/a.clj` begins each one.
    ///
    /// Every line loses the indentation of the first header, and a file loses the blank lines at its end.
    #[track_caller]
    pub fn write_files(&self, fixture: &str) {
        let lines: Vec<&str> = fixture.lines().skip_while(|line| line.trim().is_empty()).collect();
        let first = lines.first().expect("a fixture with a file");
        let margin = &first[..first.len() - first.trim_start().len()];
        let lines: Vec<&str> = lines.iter().map(|line| line.strip_prefix(margin).unwrap_or(line)).collect();
        for file in lines.chunk_by(|_, next| !next.starts_with(HEADER)) {
            let path = file[0].strip_prefix(HEADER).expect("a fixture that begins with a `;;- path` line");
            self.write(path.trim(), format!("{}\n", file[1..].join("\n").trim_end()));
        }
    }
}
