"""`kg mcp`."""

import click

from kg_pipeline.cli.app import Call, command


@command
@click.option("--read-only", is_flag=True, help="Offer no tool that writes.")
def mcp(call: Call, read_only: bool) -> None:
    """Give an agent tools over stdin and stdout, as an MCP server."""
    path = call.workspace().path
    from kg_pipeline.server.mcp.server import serve

    serve(path, read_only=read_only)
