"""Arguments in, tables and progress out: the only package that prints."""

import click

from esltr.cli import engine, featuresets, labels, live, models, report, search, start, training


class _InOrder(click.Group):
    """Lists the commands in the order of the loop."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each with its whole first sentence, which click would cut short."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, each.get_short_help_str(200)) for name, each in self.commands.items()])


@click.group(cls=_InOrder, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="esltr")
def main() -> None:
    """Learning to rank for Elasticsearch and OpenSearch.

    \b
    click log -> label -> log -> train -> deploy -> serve -> report

    Start with `esltr demo`, or with `esltr init` on your own index.
    """


for module in (start, engine, featuresets, labels, training, models, search, live, report):
    for command in module.COMMANDS:
        main.add_command(command)
