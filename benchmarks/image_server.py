"""`python -m benchmarks.image_server FOLDER` serves the folder's images on loopback and prints its port."""

import asyncio
import socket
import sys
import time
from pathlib import Path

from aiohttp import web

DELAY = 0.05


def serve(folder: Path) -> None:
    images = [path.read_bytes() for path in sorted(folder.iterdir())]
    moments: list[float] = []

    async def reply(request: web.Request) -> web.Response:
        moments.append(time.monotonic())
        await asyncio.sleep(DELAY)
        moments.append(time.monotonic())
        if number := request.match_info.get("number"):
            return web.Response(body=images[int(number) % len(images)], content_type="image/jpeg")
        return web.Response(text="User-agent: *\nDisallow: /private/\n")

    async def busy_seconds(request: web.Request) -> web.Response:
        """From the first request to the last reply since this was last asked."""
        seconds = moments[-1] - moments[0]
        moments.clear()
        return web.json_response(seconds)

    app = web.Application()
    app.add_routes(
        [web.get("/{number}.jpg", reply), web.get("/robots.txt", reply), web.get("/seconds", busy_seconds)]
    )
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    print(listener.getsockname()[1], flush=True)
    web.run_app(app, sock=listener, backlog=4096, access_log=None, print=None)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
