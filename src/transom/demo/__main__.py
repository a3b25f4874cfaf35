"""`python -m transom.demo` serves the sample API alone, on loopback."""

import argparse
import socket
import sys
from contextlib import suppress

import uvicorn

from transom.demo import KEYS, create_app
from transom.demo.billing import REGION_KEYS


def main() -> None:
    parser = argparse.ArgumentParser("python -m transom.demo", description="Serves the Acme API.")
    parser.add_argument("--port", type=int, default=8001, help="default: 8001; 0 picks a free one")
    port = parser.parse_args().port
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {port}: {error}. Choose another with --port.")
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    print(f"Document   {origin}/openapi.yaml", file=sys.stderr)
    print(f"Keys       {', '.join(KEYS)}", file=sys.stderr)
    for region, key in REGION_KEYS.items():
        print(f"Region {region}  {origin}/{region}/v1, with the key {key}", file=sys.stderr)
    print(f"Listening  {origin}/v1", file=sys.stderr)
    with suppress(KeyboardInterrupt):
        uvicorn.Server(uvicorn.Config(create_app(), log_level="warning")).run([listener])


if __name__ == "__main__":
    main()
