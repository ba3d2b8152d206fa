"""Prints the tools, changes the config, and prints them again once the server has said that they changed."""

import itertools
import os
import sys
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client
from mcp.types import ToolListChangedNotification

MODE, SERVER, CONFIG, TOKEN_FILE = sys.argv[1:]


def transport() -> Any:
    if not SERVER.startswith("http:"):
        return stdio_client(StdioServerParameters(command=SERVER, args=["stdio"], env=dict(os.environ)))
    http = create_mcp_http_client(headers={"Authorization": f"Bearer {Path(TOKEN_FILE).read_text()}"})
    return streamable_http_client(f"{SERVER}?project={os.getcwd()}", http_client=http)


async def show_tools(client: Client) -> None:
    print(*(tool.name for tool in (await client.list_tools()).tools))


def change_config(tool: str = "scratch_pad") -> None:
    Path(CONFIG).write_text(f"{{:enable-tools [:{tool}]}}")


async def main() -> None:
    changed = anyio.Event()

    async def on_message(message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            changed.set()

    with anyio.fail_after(120):
        async with Client(transport(), mode=MODE, message_handler=on_message) as client:
            await show_tools(client)
            if MODE == "legacy":
                # Over HTTP the SDK opens its event stream in the background, and hears of no change before that.
                for tool in itertools.cycle(["scratch_pad", "grep"]):
                    change_config(tool)
                    with anyio.move_on_after(2):
                        await changed.wait()
                        break
                change_config()
            else:
                async with client.listen(tools_list_changed=True) as changes:
                    change_config()
                    await anext(aiter(changes))
            await show_tools(client)


anyio.run(main)
