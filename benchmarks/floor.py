"""The floor for serving: a FastAPI route that does nothing but commit the row to SQLite."""

import json
import sqlite3
import sys

import uvicorn
from fastapi import FastAPI, Request


def main() -> None:
    database = sqlite3.connect(sys.argv[1])
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE rows (row TEXT)")
    app = FastAPI()

    @app.post("/predict")
    async def predict(request: Request) -> dict:
        with database:
            database.execute("INSERT INTO rows VALUES (?)", (json.dumps(await request.json()),))
        return {"predictions": [0.0]}

    uvicorn.run(app, port=int(sys.argv[2]), access_log=False, log_level="warning", timeout_keep_alive=600)


if __name__ == "__main__":
    main()
