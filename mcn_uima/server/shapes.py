"""The JSON of requests and replies, which is also their OpenAPI description."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from mcn_uima.uima.document import LONGEST_MENTION

Text = Annotated[str, Field(max_length=LONGEST_MENTION)]


class Texts(BaseModel, extra="forbid", strict=True):
    texts: list[Text] = Field(max_length=1_000)
    top_k: int = Field(5, ge=1, le=100, description="How many candidates to list.")
    mention_class: Text | None = Field(None, description="Of every text, such as LabMention.")
    document: str | None = Field(None, description="The whole text that they all come from.")


class Candidate(BaseModel):
    id: str | None = Field(description="Null if CUI-less.")
    cui: str | None = Field(description="Null also where the concept has none.")
    name: str | None
    similarity: float
    probability: float


class Link(Candidate):
    text: str
    candidates: list[Candidate]
    overridden: bool


class Links(BaseModel):
    links: list[Link]


class Entity(BaseModel):
    entity_text: Text


class Statuses(BaseModel):
    statuses: list[str] = Field(description="One item: the concept's id, or CUI-less.")


class Health(BaseModel):
    status: Literal["ok"]


class Model(BaseModel):
    manifest: dict[str, Any] = Field(description="What `mcn-uima info --json` prints.")
    threshold: float = Field(description="The one in force.")


class Refusal(BaseModel):
    detail: str = Field(description="The cause. It never quotes a text.")
