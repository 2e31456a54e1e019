"""instructor, with every setting left alone."""

import instructor
from pydantic import BaseModel


class City(BaseModel):
    name: str


client = instructor.from_provider("openai/gpt-5-mini")
print(client.create(response_model=City, messages=[{"role": "user", "content": "Name a city."}]))
