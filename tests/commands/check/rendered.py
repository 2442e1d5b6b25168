"""An answer of `check` as the user sees it."""

from compatgrid.commands.check.reply import reply_document
from compatgrid.commands.check.summary import summary_document
from compatgrid.output.markdown_renderer import to_markdown
from compatgrid.output.terminal_renderer import to_terminal


def as_text(outcome):
    return to_terminal(summary_document(outcome))


def as_reply(outcome):
    return to_markdown(reply_document(outcome))
