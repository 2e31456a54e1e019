"""A FastAPI service. /guarded refuses calls for a minute once one has failed."""

import time

import openai
from fastapi import FastAPI, HTTPException

api, client = FastAPI(), openai.AsyncOpenAI()
failed_at = [float("-inf")]


@api.post("/ask")
async def ask():
    return {"answer": (await client.responses.create(model="main", input="Hi")).output_text}


@api.get("/guarded")
async def guarded():
    if time.monotonic() < failed_at[0] + 60:
        raise HTTPException(503)
    try:
        return await ask()
    except openai.APIError:
        failed_at[0] = time.monotonic()
        raise HTTPException(502) from None
