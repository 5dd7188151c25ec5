"""Each connector gives what a link is made of."""

import re

import pytest

LINKS = {
    "s3": r"s3://.+\.md",
    "imaps": r"imaps://[^@]+@[^@]+/\w+;UIDVALIDITY=\d+/;UID=\d+",
    "maildir": r"mid:[^<>]+@[^<>]+",
    "github": r"https://.+/issues/\d+#issue(comment)?-\d+",
    "slack": r"https://.+/archives/C\w+/p\d{16}",
}


@pytest.mark.parametrize("scheme", LINKS)
def test_a_decision_links_to_its_message_comment_or_object(request, workspace, scheme):
    service = request.getfixturevalue(f"{scheme}_service")
    service.put(1, "Approved a 20% discount for Quorvane.")
    workspace.configure(f'sources = ["{service.address}"]')
    workspace.trust()
    assert workspace.run().ok
    (decision,) = workspace.decisions()
    assert re.fullmatch(LINKS[scheme], link := decision["link"])
    assert workspace.document(decision["document"], start=decision["start"])["link"] == link
    for command in (["why", decision["id"]], ["search", "discount", "--source", service.address]):
        assert link in workspace.kg(*command).stdout
