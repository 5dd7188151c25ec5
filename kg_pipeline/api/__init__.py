"""The Python API, a file for each kind of work. A method imports only what it needs, so no query waits for Dagster."""

from kg_pipeline.api.acting import Acting
from kg_pipeline.api.answering import Answering
from kg_pipeline.api.authoring import Authoring
from kg_pipeline.api.browsing import Browsing
from kg_pipeline.api.building import Building
from kg_pipeline.api.exporting import Exporting
from kg_pipeline.api.governing import Governing
from kg_pipeline.api.judging import Judging
from kg_pipeline.api.keeping import Keeping
from kg_pipeline.api.ontology import Modelling
from kg_pipeline.api.recalling import Recalling
from kg_pipeline.api.receiving import Receiving
from kg_pipeline.api.searching import Searching
from kg_pipeline.api.trying import Trying
from kg_pipeline.api.walking import Walking
from kg_pipeline.api.watching import Watching


class Workspace(
    Building,
    Answering,
    Searching,
    Walking,
    Exporting,
    Judging,
    Acting,
    Trying,
    Governing,
    Modelling,
    Authoring,
    Watching,
    Recalling,
    Receiving,
    Browsing,
    Keeping,
):
    """A folder of documents and the graph built from it. A user's mistake raises `KgError`."""
