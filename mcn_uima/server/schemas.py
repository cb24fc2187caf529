"""The JSON schemas of requests and responses. Their class names are public, in /openapi.json."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from mcn_uima.limits import LONGEST_NOTE
from mcn_uima.uima.document import LONGEST_MENTION

Text = Annotated[str, Field(max_length=LONGEST_MENTION)]


class Texts(BaseModel, extra="forbid", strict=True):
    """The request to /link."""

    texts: list[Text] = Field(max_length=1_000)
    top_k: int = Field(5, ge=1, le=100, description="How many candidates to list.")
    mention_class: Text | None = Field(None, description="The texts' class, such as LabMention.")
    document: str | None = Field(None, description="The text of the document that they come from.")


class Code(BaseModel):
    """A concept's code in a source terminology."""

    scheme: str
    code: str


class Concept(BaseModel):
    """An entry of the model's vocabulary."""

    id: str | None = Field(description="Null if CUI-less.")
    cui: str | None = Field(description="Null if CUI-less, or if the concept has no CUI.")
    name: str | None
    tuis: list[str]
    codes: list[Code]


class Candidate(Concept):
    """A concept with its scores."""

    similarity: float
    probability: float


class Link(Candidate):
    """The answer for one text."""

    text: str
    possible_cuis: list[str] = Field(description="Set if the concept maps to several CUIs.")
    tied: list[Concept] = Field(description="The other concepts that are as likely as this one.")
    conflict: str | None = Field(description="If CUI-less, what ruled the nearest concept out.")
    candidates: list[Candidate]
    overridden: bool


class Links(BaseModel):
    """The response of /link, in the order of the texts."""

    links: list[Link]


class NoteText(BaseModel, extra="forbid", strict=True):
    """The request to /annotate-text."""

    text: str = Field(max_length=LONGEST_NOTE)


class FoundMention(Link):
    """A mention of a note, with its link and its assertion. A null flag was not assessed."""

    mention_id: str = Field(description="Its xmi:id.")
    begin: int = Field(description="In code points.")
    end: int
    mention_class: str
    negated: bool | None
    uncertain: bool | None
    conditional: bool | None
    history: bool | None
    subject: str | None
    section: str | None


class AnnotatedNote(BaseModel):
    """The response of /annotate-text."""

    mentions: list[FoundMention]
    xmi: str = Field(description="The note as XMI, in cTAKES's types.")


class Entity(BaseModel):
    """The request to /concept_norm/process."""

    entity_text: Text


class Statuses(BaseModel):
    """The response of /concept_norm/process."""

    statuses: list[str] = Field(description="One item: the concept's id, or CUI-less.")


class Health(BaseModel):
    """The response of /health."""

    status: Literal["ok"]


class Model(BaseModel):
    """The response of /model."""

    manifest: dict[str, Any] = Field(description="What `mcn-uima info --json` prints.")
    threshold: float = Field(description="The threshold that the server uses.")


class Refusal(BaseModel):
    """An error response."""

    detail: str = Field(description="The cause. It never quotes a text.")
