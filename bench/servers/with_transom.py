"""`transom serve` runs this with the `transom.toml` of the working folder."""

from transom import Server

server = Server()


@server.tool(effect="read")
async def echo(text: str) -> dict[str, str]:
    """Returns the text."""
    return {"text": text}
