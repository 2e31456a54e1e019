"""A whole program: the client, its backups, a function for each layer, and `call`."""

from collections import Counter

from chaosplay.core.pysource import Source
from chaosplay.core.text import printable
from chaosplay.render.code.parts import template_of
from chaosplay.scenario.layers.layer import Wrapper
from chaosplay.scenario.schema import Scenario, backup_variable


def python_for(scenario: Scenario) -> str:
    """Returns a program that behaves as the scenario's client does, and needs nothing of chaosplay."""
    client = scenario.client
    source = Source(client.sync)
    template = template_of(client.library)
    source.add(f'MODEL = "{client.profile.vendor.model}"  # or yours')
    template.write(source, client, "client")
    backups = list(dict.fromkeys(layer.backup for layer in client.layers if layer.backup))
    for number, name in enumerate(backups, 1):
        _add_backup_address(source, number, name)
        template.write(source, client.bare(), f"backup_{number}")
    _add_call(source, scenario, backups)
    if client.sync:
        source.add('if __name__ == "__main__":\n    print(call("Say hello."))')
    else:
        source.add('if __name__ == "__main__":\n    print(asyncio.run(call("Say hello.")))', "asyncio")
    return f"{_opening_comment(scenario)}\n{source}"


def _opening_comment(scenario: Scenario) -> str:
    variables = ", and ".join(scenario.client.profile.vendor.variables)
    # The title is quoted and goes on the third line, where it cannot be read as an encoding declaration.
    whose = f"The client of {printable(scenario.title)[:200]!r}" if scenario.title else "A scenario's client"
    comment = f"# Reads {variables} if it is set.\n#\n# {whose}."
    if scenario.load.replica_count > 1:
        comment += (
            f"\n# Its settings are for one of {scenario.load.replica_count:,} replicas, which share nothing."
        )
    return comment


def _add_backup_address(source: Source, number: int, name: str) -> None:
    # Users' names for their backups stay out of the code, but for a comment.
    source.add(
        f"# backup_{number} is the backup $name. A rehearsal sets the second variable.\n"
        f'BACKUP_{number}_URL = os.environ.get("BACKUP_{number}_BASE_URL") '
        f'or os.environ["{backup_variable(name)}"]\n'
        f'BACKUP_{number}_KEY = os.environ.get("BACKUP_{number}_API_KEY", "unset")',
        "os",
        name=ascii(name),
    )


def _add_call(source: Source, scenario: Scenario, backups: list[str]) -> None:
    """Adds a function for each layer, from the innermost out, and then `call` around them all."""
    client = scenario.client
    body = []
    parameters = "prompt"
    if any(layer.counts_from_call for layer in client.layers):
        source.add_clock()
        body.append("began = now()")
        parameters = "prompt, began"

    inner, arguments = "ask_model", "prompt"
    seen = Counter[str]()
    # The library's template has already written the layers that the library runs itself.
    for layer in client.layers[len(client.inner_layers) :]:
        seen[layer.kind] += 1
        name = f"with_{layer.kind}"
        if seen[layer.kind] > 1:
            name += f"_{seen[layer.kind]}"
        function = Wrapper(
            name=name,
            head=f"${{async}}def {name}({parameters}):",
            inner=f"${{await}}{inner}({arguments})",
            inner_as_arguments=f"{inner}, {arguments}",
            backup=f"ask_backup_{backups.index(layer.backup) + 1}" if layer.backup else "",
            tokens_a_step=scenario.tokens_a_step,
        )
        layer.write(source, function)
        inner, arguments = name, parameters

    step = f"${{await}}{inner}({arguments})"
    if scenario.load.steps == 1:
        body.append(f"return {step}")
    else:
        body += [
            f"for step in range({scenario.load.steps}):",
            f"    answer = {step}",
            "    if answer.degraded and not answer.text:",
            "        break",
            "return answer",
        ]
    source.add("${async}def call(prompt):\n" + "\n".join(f"    {line}" for line in body))
