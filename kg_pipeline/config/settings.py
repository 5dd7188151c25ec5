"""`kg.toml`: every key, its default, and errors that name the line."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, ValidationError

from kg_pipeline.config.addresses import Address, address_of, is_remote
from kg_pipeline.config.toml_files import Section, explain, line_of, parse_toml
from kg_pipeline.schema.errors import KgError, did_you_mean

_LONGEST_TRIGGER = 48
# Narrower than a URL, so that no two parsers can disagree on its host: no user, backslash, query or fragment.
_ADDRESS = re.compile(r"(?i)(https?)://([a-z0-9_.-]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?(/[\w./~%:@-]*)?", re.ASCII)

NO_MODEL = "none"
_UPSTREAM = ("sources", "poll_seconds", "extraction", "llm")


def is_trigger(name: str) -> bool:
    """Never "always": that would put a memory back into every prompt."""
    return len(name) <= _LONGEST_TRIGGER and name != "always" and bool(re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name))


def origin_of(address: str) -> str:
    """The scheme, host and port, which is what a user trusts."""
    found = _ADDRESS.fullmatch(address)
    if not found or int(found[3] or 0) > 65535:
        raise ValueError('an address such as "http://localhost:11434/v1", with no key or password in it')
    scheme, host, port = found[1].lower(), found[2].lower(), int(found[3] or 0)
    return f"{scheme}://{host}" + ("" if port in (0, 443 if scheme == "https" else 80) else f":{port}")


def is_loopback(address: str) -> bool:
    try:
        host = urlsplit(origin_of(address)).hostname or ""
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def _address(address: str) -> str:
    origin_of(address)
    return address


def _path_pattern(example: str, pattern: str) -> str:
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([pattern])
    except ValueError:
        raise ValueError(f'patterns as in .gitignore, such as "{example}"') from None
    return pattern


def _closing_pattern(pattern: str) -> str:
    _path_pattern("hr/", pattern.removesuffix("\\"))
    return pattern


_Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Address = Annotated[str, AfterValidator(_address)]
_PathPattern = Annotated[str, AfterValidator(partial(_path_pattern, "contracts/**"))]
_AgentFiles = Annotated[str, AfterValidator(partial(_path_pattern, "playbooks/*.md"))]


class Extraction(Section):
    methods: list[Literal["patterns", "ner", "llm"]] = Field(
        default=["patterns", "ner"], description="The extractors. `[]` takes only the facts that sources supply."
    )
    ner_model: Name = Field(
        default="kg-names", description="The model that finds names: our own, a hub name or a folder."
    )
    talk: bool = Field(
        default=True, description="Whether a model finds unmarked decisions and tasks. It needs `patterns` and `ner`."
    )
    skip_tags: list[Name] = Field(default=[], description="A document that declares one of these tags is skipped.")

    @property
    def hears_talk(self) -> bool:
        return self.talk and {"patterns", "ner"} <= set(self.methods)


class Talk(Section):
    decision_threshold: float = Field(
        default=0.4, ge=0, le=1, description="The score from which a find is a decision. Higher finds fewer."
    )
    queue_threshold: float = Field(
        default=0.25, ge=0, le=1, description="The score from which a lesser find waits in the review queue."
    )
    task_threshold: float = Field(default=0.4, ge=0, le=1, description="The score from which a find is a task.")


class Llm(Section):
    base_url: _Address | None = Field(default=None, description="An OpenAI-compatible server.")
    model: Name | None = Field(default=None, description="The model to ask the server for.")
    temperature: float = Field(default=0.0, ge=0, le=2, description="The sampling temperature.")
    instructions: str = Field(default="", description="Added to the extraction prompt.")
    entity_types: list[Name] = Field(
        default=["person", "organization", "location", "other"],
        min_length=1,
        description="The types that the model may give an entity.",
    )
    read: Literal["likely", "everything"] = Field(
        default="likely", description="Of a call, the chunks that are likely to hold a decision or a task, or all."
    )
    unattended: bool = Field(
        default=False, description="Whether watchers, servers and sensors may call the LLM and an embeddings server."
    )
    max_calls: int = Field(default=1000, ge=0, description="The cap on calls for one run.")
    max_tokens: int | None = Field(
        default=None, ge=0, description="The cap on tokens for one run, input and output together."
    )
    max_reply_tokens: int = Field(default=4096, ge=1, description="The longest reply, thinking included.")
    input_price: _Price | None = Field(default=None, description="For a million input tokens, in any currency.")
    output_price: _Price | None = Field(
        default=None, description="For a million output tokens. If only one price is given, the other counts as 0."
    )
    concurrency: int = Field(default=4, ge=1, le=256, description="Calls in flight.")
    timeout: float = Field(default=120.0, gt=0, le=86400, description="Seconds to wait for the server.")
    retries: int = Field(default=3, ge=0, le=20, description="Retries of one call.")
    agentic: list[_PathPattern] = Field(
        default=[], description="Documents to extract in agentic mode, as patterns of `.gitignore`."
    )
    agentic_turns: int = Field(
        default=3, ge=1, le=20, description="How often the model may read other chunks before it answers."
    )

    def cost(self, input_tokens: int, output_tokens: int) -> float | None:
        if self.input_price is None and self.output_price is None:
            return None
        return round((input_tokens * (self.input_price or 0) + output_tokens * (self.output_price or 0)) / 1e6, 6)


class Consolidation(Section):
    threshold: float = Field(
        default=0.85, ge=0, le=1, description="The score at which two names merge. Higher merges less."
    )
    strategies: dict[str, Literal["canonical", "union", "latest"]] = Field(
        default={}, description="For each property, which value wins where mentions disagree."
    )


class Embeddings(Section):
    concepts: Name = Field(
        default="minishlab/potion-retrieval-32M", description="The model for `sim()`: a hub name or a folder."
    )
    search: Name = Field(
        default="Xenova/all-MiniLM-L6-v2", description='The model for search, or `"none"` for keywords only.'
    )
    base_url: _Address | None = Field(
        default=None, description="An OpenAI-compatible server that runs the search model."
    )


class ConceptWords(Section):
    phrases: list[Name] = Field(
        default=[], description="Wordings of the concept. `NAME = [...]` under `[concepts]` is short for this."
    )
    counter_examples: list[Name] = Field(default=[], description="Wordings that must not match.")


def _concept(given: Any) -> Any:
    if not isinstance(given, list | dict | ConceptWords) or given == []:
        raise ValueError('a list with at least one item, such as ["waived", "wrote off"]')
    return {"phrases": given} if isinstance(given, list) else given


class Access(Section):
    paths: list[Annotated[Name, AfterValidator(_closing_pattern)]] = Field(
        min_length=1, description="The documents to close, as patterns of `.gitignore`, in any letter case."
    )
    readers: list[Name] = Field(min_length=1, description="The groups that may read them.")


class Actions(Section):
    """The webhook of each verb. Without one, its messages wait in the outbox."""

    notify: _Address | None = Field(default=None, description="The webhook of `notify()`.")
    open_ticket: _Address | None = Field(default=None, description="The webhook of `open_ticket()`.")
    notify_readers: list[Name] = Field(default=[], description="The groups whose documents `notify()` may quote.")
    open_ticket_readers: list[Name] = Field(default=[], description="The same for `open_ticket()`.")

    @property
    def addresses(self) -> dict[str, str]:
        """By verb."""
        return {verb: address for verb, address in self if isinstance(address, str)}

    def readers(self, verb: str) -> list[str]:
        return list(getattr(self, f"{verb}_readers"))


class Stores(Section):
    graph: Literal["embedded", "ladybug"] = Field(
        default="embedded", description="The graph store. Cypher needs Ladybug."
    )
    vectors: Literal["lancedb", "pgvector"] = Field(default="lancedb", description="The vector store.")


class Trigger(Section):
    anchors: list[Name] = Field(min_length=1, description="Rules that should fire.")
    near_misses: list[Name] = Field(default=[], description="Rules and actions that sound alike, and should not fire.")
    actions: list[Name] = Field(
        default=[], description="Commands or requests that are this action. By default, the anchors."
    )


class Scope(Section):
    paths: list[_AgentFiles] = Field(
        min_length=1, description="The agent files of this scope, as patterns of `.gitignore`."
    )
    agent: Name | None = Field(default=None, description="Recall them only for this agent.")
    user: Name | None = Field(default=None, description="Recall them only for this user.")


def _named_well(triggers: dict[str, Trigger]) -> dict[str, Trigger]:
    if not all(map(is_trigger, triggers)):
        raise ValueError(f'named like "order-refund", in {_LONGEST_TRIGGER} characters at most, and never "always"')
    return triggers


class Memories(Section):
    paths: list[_AgentFiles] = Field(default=[], description="More agent files, as patterns of `.gitignore`.")
    trigger_threshold: float = Field(
        default=0.45,
        ge=0,
        le=1,
        description="How near a rule must be to an anchor to get its trigger. Higher fires less.",
    )
    triggers: Annotated[dict[str, Trigger], AfterValidator(_named_well)] = Field(default={})
    scopes: list[Scope] = Field(default=[])


def _acts(wordings: dict[str, list[str]]) -> dict[str, list[str]]:
    if not all(re.fullmatch(r"[A-Z]+(_[A-Z]+)*", act) for act in wordings):
        raise ValueError('lists under types of decision in capitals, such as APPROVES = ["CFI"]')
    return wordings


def _place(source: str) -> str:
    return str(address_of(source)) if is_remote(source) else source


class Source(Section):
    path: Annotated[Name, AfterValidator(_place)] = Field(
        description='A file, a folder or an address. `sources = ["PATH"]` is short for this; the default is ".".'
    )
    readers: list[Name] | None = Field(
        default=None, min_length=1, description="The groups that may read a remote source. By default, all."
    )


def _source(given: Any) -> Any:
    if not isinstance(given, str | dict | Source):
        raise ValueError('a list of paths and addresses in quotes, or of { path = "…", readers = ["…"] }')
    return {"path": given} if isinstance(given, str) else given


def _sources(sources: list[Source]) -> list[Source]:
    if any(one.readers and not is_remote(one.path) for one in sources):
        raise ValueError("without `readers` for a folder: close that under [[access]]")
    prefixes = [address_of(one.path).prefix for one in sources if is_remote(one.path)]
    if twice := next((one for one in prefixes if prefixes.count(one) > 1), None):
        raise ValueError(f"a list that has {twice} only once")
    return sources


class Settings(Section):
    sources: Annotated[list[Annotated[Source, BeforeValidator(_source)]], AfterValidator(_sources)] = Field(
        default=[Source(path=".")], min_length=1, description="The files, folders and remote sources to read."
    )
    poll_seconds: float = Field(
        default=60, ge=1, le=86400 * 365, description="How often watchers, servers and sensors poll a remote source."
    )
    access: list[Access] = []
    extraction: Extraction = Extraction()
    llm: Llm = Llm()
    talk: Talk = Talk()
    consolidation: Consolidation = Consolidation()
    wordings: Annotated[dict[str, list[Name]], AfterValidator(_acts)] = Field(
        default={}, description="For a type of decision, the words that your team has for it."
    )
    concepts: dict[str, Annotated[ConceptWords, BeforeValidator(_concept)]] = {}
    embeddings: Embeddings = Embeddings()
    stores: Stores = Stores()
    actions: Actions = Actions()
    memories: Memories = Memories()

    @property
    def places(self) -> list[str]:
        return [source.path for source in self.sources]

    @property
    def remotes(self) -> list[Address]:
        return [address_of(place) for place in self.places if is_remote(place)]

    @property
    def closings(self) -> list[Access]:
        """`access`, and what the sources' own `readers` come to."""
        closed = [(address_of(one.path).prefix[:-1], one.readers) for one in self.sources if one.readers]
        return [*self.access, *(Access(paths=[_literally(name)], readers=readers) for name, readers in closed)]


def _literally(name: str) -> str:
    """As a pattern. There, a backslash of its own would be taken for a slash."""
    return "?".join(re.sub(r"([*?\[])", r"\\\1", part) for part in name.split("\\"))


def parse_settings(text: str, file: str) -> Settings:
    settings = parse_toml(Settings, text, file, _suggest_key)
    if "llm" in settings.extraction.methods and not settings.llm.model:
        line = line_of(["extraction", "methods"], text)
        raise KgError(f'{file}:{line}: the method "llm" needs a model. Under [llm], set base_url and model = "NAME".')
    return settings


def _suggest_key(path: list[str]) -> str:
    if path[0] == "sources":
        return " A source has a path and readers. Its credentials are never kept in a workspace."
    if "key" in path[-1].casefold():
        return " A key is never kept in a workspace: set $KG_LLM_API_KEY."
    if path[0] == "stores" and path[-1] in ("url", "dsn", "uri", "host", "password"):
        return " A database's address is never kept in a workspace: set $KG_PGVECTOR_URL."
    if path[0] == "access":
        return did_you_mean(path[-1], Access.model_fields) or " The keys here are: paths, readers."
    if path[0] == "concepts":
        return did_you_mean(path[-1], ConceptWords.model_fields) or " The keys here are: phrases, counter_examples."
    keys = list(Settings.model_fields)
    for name, field in Settings.model_fields.items():
        keys += [f"{name}.{inner}" for inner in getattr(field.annotation, "model_fields", ())]
    beside = [key.split(".")[-1] for key in keys if key.split(".")[:-1] == path[:-1]]
    for key in keys:
        *section, name = key.split(".")
        if name == path[-1]:
            return f" It belongs under [{section[0]}]." if section else " It belongs above the first [section]."
    return did_you_mean(path[-1], beside) or f" The keys here are: {', '.join(beside)}."


def parse_override(text: str) -> tuple[str, Any]:
    """The value is TOML, or else plain text."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or not key:
        raise KgError(f'--set takes KEY=VALUE, such as consolidation.threshold=0.9, but got "{text}".')
    with suppress(tomllib.TOMLDecodeError):
        return key, tomllib.loads(f"value = {value}")["value"]
    return key, value


def overridden(settings: Settings, overrides: Mapping[str, Any]) -> Settings:
    values = settings.model_dump()
    for key, value in overrides.items():
        *sections, name = key.split(".")
        if key.partition(".")[0] in _UPSTREAM:
            raise KgError(f"{key} changes what is extracted. Set it in kg.toml, and try `kg run --dry-run`.")
        within = values
        for section in sections:
            within = within.setdefault(section, {})
            if not isinstance(within, dict):
                raise KgError(f'unknown key "{key}": {section} has no keys of its own.')
        within[name] = value
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise KgError("\n".join(f"--set: {explain(problem, _suggest_key)}" for problem in error.errors())) from None
