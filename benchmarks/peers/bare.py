"""An aiohttp handler that returns fixed JSON. Arguments: PORT JSON."""

import sys

import uvloop
from aiohttp import web

if __name__ == "__main__":
    port, body = int(sys.argv[1]), sys.argv[2].encode()

    async def predict(request):
        await request.read()
        return web.Response(body=body, content_type="application/json")

    app = web.Application()
    app.router.add_post("/v1/predict", predict)
    options = {"access_log": None, "print": None, "loop": uvloop.new_event_loop()}
    web.run_app(app, host="127.0.0.1", port=port, **options)
