"""The shapes of the replies, for the OpenAPI document. A test holds the real replies to them."""

from pydantic import BaseModel, ConfigDict


class ReplyModel(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)
