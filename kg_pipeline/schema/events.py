"""The log's events: one typed schema a kind.

These shapes are persisted. Kinds and columns are only ever added, and each addition raises the log's `FORMAT`.
"""

import polars as pl

_TEXT, _INT, _NUMBER, _FLAG = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean()
Columns = dict[str, pl.DataType]


def texts(names: str) -> Columns:
    return dict.fromkeys(names.split(), _TEXT)


def _many(columns: Columns) -> pl.DataType:
    return pl.List(pl.Struct(columns))


_SPAN: Columns = {"start": _INT, "end": _INT}
_ENDS: Columns = {"src": _INT, "tgt": _INT}
_CONTEXT: Columns = {
    **texts("relation_type polarity text key decided_at currency"),
    "amount": _NUMBER,
    "percent": _NUMBER,
    "supporting_sentences": pl.List(_TEXT),
    **texts("temporal_info quantitative_data decision_trace provenance approved_by approved_via"),
    **texts("valid_from valid_until policy_ref"),
    "confidence_score": _NUMBER,
}
_THREAD: Columns = {**texts("id answers quoted"), "reactions": _many(texts("name by"))}
_SIDE = pl.Struct({**texts("name type"), "is_firm": _FLAG, **texts("identity document entity known_as given")})

EVENTS: dict[str, Columns] = {
    # A version of a document, written once however often it comes and goes.
    "documents": {
        **texts("version id source format title text published_at uri via metadata annotations"),
        "body_start": _INT,
        "tags": pl.List(_TEXT),
        "turns": _many({**_SPAN, **texts("speaker at"), "words": _INT, **_THREAD}),
        "pages": pl.List(_INT),
    },
    # What the sources hold now. A null version is a removal; `stale` says that its file no longer reads.
    # `readers` has the labels that its place gives it. Those that it gives itself are in its metadata.
    "listings": {**texts("document version source"), "stale": _FLAG, "readers": pl.List(pl.List(_TEXT))},
    # What one extractor found, under the hash of all that it saw.
    "extractions": {
        # A language model's has the `chunk` of its replies.
        **texts("key method model chunk"),
        "mentions": _many({**texts("name type same_as properties"), **_SPAN, "confidence": _NUMBER}),
        "relations": _many(
            {**_ENDS, **texts("type valid_from valid_until"), **_SPAN, "confidence": _NUMBER, "ended": _FLAG}
        ),
        "decisions": _many({**_ENDS, **_SPAN, **_CONTEXT, "listed": _FLAG, "overheard": _FLAG}),
        "records": _many(
            {
                **texts("kind title fields"),
                **_SPAN,
                "owner": _INT,
                "marked": _FLAG,
                "overheard": _FLAG,
                "score": _NUMBER,
            }
        ),
        "dropped": _INT,
        "memories": _many(
            {**texts("text section type"), **_SPAN, "triggers": pl.List(_TEXT), "examples": pl.List(_TEXT)}
        ),
    },
    # A language model's raw reply. `question` hashes all that it was asked; `chunk` is the question before any split.
    "replies": {
        **texts("chunk question model content ending tool_calls"),
        "input_tokens": _INT,
        "output_tokens": _INT,
    },
    # A user's wish that all which this method and model have found so far be extracted again.
    "redos": texts("method model at"),
    # The version and the extractions of a document that the graph is built from. A null version is a removal.
    # `recipe` hashes the extractors that were used, and is null while some of their results are missing.
    # While an LLM's work is only put off, it is that hash after "waiting-".
    # A chunk has its heading's topic and date; `is_subtopic` says that this heading is not the document's own.
    "activations": {
        **texts("document version recipe"),
        "stale": _FLAG,
        "chunks": _many({**_SPAN, **texts("topic date"), "is_subtopic": _FLAG, "keys": pl.List(_TEXT)}),
        "keys": pl.List(_TEXT),
    },
    # What a person said: "merge" or "separate" two names, "assert" or "retract" a fact, "accept" or "decline" a
    # flagged decision, "mark" a sentence as a decision or "dismiss" it, or "undo" one of these. `seen` is a JSON object
    # with a hash of each field that a reviewer saw, and `doubt` the id of the merge or the possible decision in the
    # queue that it answers. A sentence is the `left`: its words as the name, and their occurrence as the identity.
    # A review has the `anchor` at which its decision stood, and the rules that had `fired` on it.
    # `documents` are those that its decisions cited, or that stated the fact which it retracts.
    # `readers`, here and in an emit, are the groups in whose view it was made, and null for the owner.
    "judgements": {
        **texts("id action"),
        "left": _SIDE,
        "right": _SIDE,
        **texts("relation valid_from valid_until decision seen doubt undoes note at by"),
        "despite": pl.List(_TEXT),
        "fired": pl.List(_TEXT),
        "anchor": pl.Struct({**texts("document version salt"), **_SPAN}),
        "documents": pl.List(_TEXT),
        "readers": pl.List(_TEXT),
    },
    # A decision from a program, with all that its key has been given so far, and the answer that its caller got.
    # `request` hashes what was sent, `day` is that of the key's first event, and `graph` names the published entities.
    "emits": {
        **texts("id request at day by"),
        "readers": pl.List(_TEXT),
        # `_document` and `_identity` say which of several namesakes an id meant.
        **texts("src src_type src_entity src_document src_identity tgt tgt_type tgt_entity tgt_document tgt_identity"),
        # The names of the entities that were meant. The approver's is empty if none was.
        **texts("src_known_as tgt_known_as approver_known_as"),
        **_CONTEXT,
        **texts("outcome policy graph"),
        "audit": _many(
            {**texts("rule outcome reason matched_concept"), "score": _NUMBER, "threshold": _NUMBER}
            | {**texts("model_id matched_by"), "fired": _FLAG}
        ),
    },
    # What a rule's verb is to send, as JSON. `sender` hashes the rule and the verb, and `said` the decision's words.
    "messages": texts("key sender decision said verb rule body state"),
    # A message's new state.
    "deliveries": texts("key state at"),
    # The sending rules that have been through the decisions. Any other is new, and holds its messages on old ones.
    "armings": {"triggers": pl.List(_TEXT)},
    # That a document was erased, and nothing of which.
    "purges": texts("at"),
    # The model that stands for a requested one, so that verdicts stay put when the hub's offer changes.
    "pins": texts("role requested model"),
    # A set of rules as it came into force: `files`, `concepts` and `ontology` are JSON objects.
    "policies": texts("version files concepts ontology at"),
    # That a program wrote a rule file. `digest` hashes the text that it left.
    "edits": texts("path digest at by"),
}
