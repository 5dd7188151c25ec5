"""The commits of the default models, so that a change on the hub moves nobody's results."""

# A model's name stands for its revision in extraction keys, vector spaces and pins. To move to another revision,
# give those a new version too.
REVISIONS = {
    "dslim/bert-base-NER": "d1a3e8f13f8c3566299d95fcfc9a8d2382a9affc",
    "Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9",
    "minishlab/potion-retrieval-32M": "6fc8051fab2a1e0ee76689cf08c853792ac285e7",
}
