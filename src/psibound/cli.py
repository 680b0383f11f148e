"""The command line."""

import argparse
import io
import sys
from collections.abc import Sequence

import psibound as pb

from .theory.errors import PsiboundError


class _Parser(argparse.ArgumentParser):
    def _parse_optional(self, argument: str) -> object:  # type: ignore[override]
        """A formula may begin with a minus sign, as -log(sigmoid(z)) does."""
        return super()._parse_optional(argument) if argument.startswith("--") or argument == "-h" else None


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="psibound", description="Statistical learning theory from a loss formula.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    derive = commands.add_parser("derive", help="derive the psi-transform of a loss")
    derive.set_defaults(run=_derive)
    derive.add_argument("formula", help='in Python, LaTeX or plain maths, or a name such as "hinge"')
    derive.add_argument("--var", help="the name of the variable")
    derive.add_argument("--on", choices=["margin", "slack", "probability"], help="what the variable stands for")
    derive.add_argument("--assume", action="append", metavar="CONDITION", help='on the parameters, such as "p > 1"')
    derive.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="give a parameter a value")
    derive.add_argument("--steps", action="store_true", help="show the derivation")
    output = derive.add_mutually_exclusive_group()
    output.add_argument("--latex", action="store_true", help="print LaTeX")
    output.add_argument("--json", action="store_true", help="print JSON")
    return parser


def _derive(args: argparse.Namespace) -> str:
    loss = pb.Loss(args.formula, var=args.var, on=args.on, assume=args.assume)
    if malformed := [setting for setting in args.set if "=" not in setting]:
        raise PsiboundError(f"--set takes NAME=VALUE, as in --set k=2, not {malformed[0]}.")
    values = {name.strip(): value for name, value in (setting.split("=", 1) for setting in args.set)}
    psi = pb.derive_psi(loss.subs(**values) if values else loss)
    result = psi.steps() if args.steps else psi
    return result.to_latex() if args.latex else result.to_json() if args.json else str(result)


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        print(args.run(args))
    except PsiboundError as error:
        print(f"psibound: {error}", file=sys.stderr)
        return 1
    return 0
