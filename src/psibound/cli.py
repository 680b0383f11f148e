"""The command line."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import psibound as pb

from .theory.errors import PsiboundError

STUDIES = (
    *("global-against-local", "boosting-rate", "non-convex-class", "low-noise", "not-calibrated"),
    *("complexity-regularisation", "network-average", "sticky-chain"),
)


class _Parser(argparse.ArgumentParser):
    def _parse_optional(self, argument: str) -> object:  # type: ignore[override]
        """A formula may begin with a minus sign, as -log(sigmoid(z)) does."""
        return super()._parse_optional(argument) if argument.startswith("--") or argument == "-h" else None


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="psibound", description="Statistical learning theory from a loss formula.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[argparse.Namespace], Any], summary: str, of_loss: bool = True) -> Any:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(run=run)
        sub.add_argument("formula", help="in Python, LaTeX or plain maths" + ', or a name such as "hinge"' * of_loss)
        if of_loss:
            sub.add_argument("--var", help="the name of the variable")
            sub.add_argument("--on", choices=["margin", "slack", "probability", "residual"], help="what it stands for")
        sub.add_argument("--assume", action="append", metavar="CONDITION", help='on the parameters, such as "p > 1"')
        sub.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="give a parameter a value")
        output = sub.add_mutually_exclusive_group()
        output.add_argument("--latex", action="store_true", help="print LaTeX")
        output.add_argument("--json", action="store_true", help="print JSON")
        return sub.add_argument

    option = command("derive", _derive, "derive the psi-transform of a loss")
    option("--steps", action="store_true", help="show the derivation")
    _add_question(option)

    option = command("check", _check, "prove or refute a claim; exit 0 if proved, 3 if refuted and 4 if undecided")
    option("claim", help='such as "theta^2/2", "R - R* <= sqrt(2*excess)", "L <= 1" or "calibrated"')
    option("--about", help="what a formula alone bounds: psi (the default), modulus, lipschitz, bernstein, fixed-point")
    option("--best", action="store_true", help="print the best constant for this shape instead")
    _add_question(option)

    option = command("link", _link, "derive the link of a proper composite loss")
    option("--negative", metavar="FORMULA", help="the loss on a negative label; the first is then on a positive one")

    option = command("modulus", _modulus, "derive the modulus of convexity of a loss")
    option("--bound", default="B", help="the largest size of a score: a number or a symbol (default: B)")
    option("--metric", choices=["absolute", "clipped"], default="absolute")
    option("--targets", help="the largest size of a target, for a loss of the residual")

    option = command("fixed-point", _fixed_point, "solve epsilon = Psi(epsilon)", of_loss=False)
    option("--of", choices=["psi", "decay", "entropy"], default="psi", help="what the formula is (default: psi)")

    option = command("bound", _bound, "bound the excess risk of empirical risk minimisation")
    option("--n", type=float, help="the size of the sample")
    option("--delta", default="0.05", help="the probability that the bound may fail (default: 0.05)")
    option("--radius", default="1", help="of the class (default: 1)")
    option("--sigma", type=float, default=1.0, help="the class is a ball of this Gaussian kernel (default: 1)")
    option("--stumps", type=int, metavar="FEATURES", help="the class is the l1 hull of decision stumps instead")
    option("--decay", metavar="FORMULA", help="a bound on the kernel's j-th eigenvalue")
    option("--sample", metavar="FILE", help="the inputs: numbers separated by commas, a line for each point")
    option("--targets", help="the largest size of a target, for a loss of the residual")
    option("--theorem", help="use this theorem, and not the best one")

    option = command("simulate", _simulate, "set the bounds beside the true excess risk of many fits")
    option("--study", choices=STUDIES, help="a ready study, which has its own distribution and estimator")
    option("--law", help="circle (the default), mixture, tsybakov, massart, or a file with rows x1,...,mass,eta")
    option("--noise", type=float, help="q for tsybakov (default: 1), or h for massart (default: 0.5)")
    option("--radius", type=float, help="of the class (default: 1)")
    option("--lam", type=float, help="a penalty on the squared norm, in place of a radius")
    option("--sigma", type=float, help="the class is a ball of this Gaussian kernel (default: 0.5)")
    option("--stumps", action="store_true", default=None, help="the class is the l1 hull of decision stumps instead")
    option("--sizes", type=lambda text: text.replace(",", " ").split(), help="such as 100,1000,1e4")
    option("--trials", type=int, help="at each size (default: 200)")
    option("--delta", type=float, help="the probability that a bound may fail (default: 0.05)")
    option("--seed", type=int, default=0, help="(default: 0)")
    option("--jobs", type=int, help="worker processes; -1 for one on each core")
    option("--bound", action="append", metavar="FORMULA", help="your own bound on the excess, in n")
    option("--rate", metavar="FORMULA", help="the rate to set beside the slope, in n")
    option("--results", metavar="FILE", help="save each trial here, and resume from it")
    option("--csv", metavar="FILE", help="write a row for each trial")
    return parser


def _add_question(option: Callable[..., Any]) -> None:
    option("--negative", metavar="FORMULA", help="the loss on a negative label; the first is then on a positive one")
    option("--bound", help="the largest size of a score")
    option("--weight", help="for a linear class: the bound on its weights. --bound is then that on its bias")
    option("--cost", help="of a false positive; a false negative costs 1 less this")
    option("--label-noise", metavar="RATE[,RATE]", help="the flip rate, or those of positive and of negative labels")
    option("--reject", metavar="COST", help="the cost of rejecting")
    option("--threshold", help="the score, or the probability, above which to predict a positive")


def _question(args: argparse.Namespace) -> tuple[Any, dict[str, Any]]:
    """The loss, and the options of derive_psi."""
    if args.weight is not None and args.bound is None:
        raise PsiboundError("--weight goes with --bound, the bound on the bias.")
    options = {name: getattr(args, name) for name in ("var", "on", "cost", "reject", "threshold")}
    options["bound"] = args.bound if args.weight is None else pb.LinearClass(args.weight, args.bound)
    options["label_noise"] = args.label_noise and (
        args.label_noise.split(",") if "," in args.label_noise else args.label_noise
    )
    return args.formula if args.negative is None else (args.formula, args.negative), options


def _values(args: argparse.Namespace) -> dict[str, str]:
    if malformed := [setting for setting in args.set if "=" not in setting]:
        raise PsiboundError(f"--set takes NAME=VALUE, as in --set k=2, not {malformed[0]}.")
    return {name.strip(): value for name, value in (setting.split("=", 1) for setting in args.set)}


def _loss(args: argparse.Namespace) -> "pb.Loss":
    loss = pb.Loss(args.formula, var=args.var, on=args.on, assume=args.assume)
    return loss.subs(**_values(args)) if args.set else loss


def _derive(args: argparse.Namespace) -> Any:
    loss, options = _question(args)
    psi = pb.derive_psi(loss, args.assume, **options)
    psi = psi.subs(**_values(args)) if args.set else psi
    return psi.steps() if args.steps else psi


def _check(args: argparse.Namespace) -> Any:
    loss, options = _question(args)
    assume = [*(args.assume or []), *(f"{name} == {value}" for name, value in _values(args).items())] or None
    if not args.best:
        return pb.check_claim(loss, args.claim, args.about, assume, **options)
    from .theory.result import Listing, Maths, equals, row

    constant = pb.best_constant(loss, args.claim, assume, **options)
    return Listing([row("best constant", equals(Maths("c", "c"), constant), data=constant)])


def _link(args: argparse.Namespace) -> Any:
    found = pb.link(
        args.formula if args.negative is None else (args.formula, args.negative), args.assume, var=args.var, on=args.on
    )
    return pb.Link(found.psi.subs(**_values(args))) if args.set else found


def _modulus(args: argparse.Namespace) -> Any:
    return pb.modulus(_loss(args), args.bound, args.metric, args.targets)


def _fixed_point(args: argparse.Namespace) -> Any:
    if args.of == "psi":
        solution = pb.fixed_point(args.formula, args.assume)
    else:
        solution = pb.fixed_point(
            (pb.Entropy if args.of == "entropy" else pb.Spectrum.decay)(args.formula, args.assume)
        )
    return solution.at(**_values(args)) if args.set else solution


def _bound(args: argparse.Namespace) -> Any:
    if args.stumps is None:
        function_class: Any = pb.KernelBall(pb.GaussianKernel(args.sigma), args.radius)
    else:
        function_class = pb.L1Hull(pb.Stumps(args.stumps), args.radius)
    spectrum, X = args.decay and pb.Spectrum.decay(args.decay), args.sample and _points(args.sample)
    return pb.excess_risk_bound(
        _loss(args), function_class, args.n, args.delta, spectrum, X, theorem=args.theorem, targets=args.targets
    )


def _simulate(args: argparse.Namespace) -> Any:
    given = {"sizes": args.sizes, "trials": args.trials, "delta": args.delta, "rng": args.seed, "n_jobs": args.jobs}
    given |= {"bounds": args.bound and {b: b for b in args.bound}, "rate": args.rate, "results": args.results}
    options = {key: value for key, value in given.items() if value is not None}
    taken = [Path(path).resolve() for path in (args.results, args.law) if path]
    if args.csv and (not Path(args.csv).parent.is_dir() or Path(args.csv).resolve() in taken):
        raise PsiboundError(f"--csv needs a path of its own in a folder that exists, not {args.csv}.")
    if args.study is None:
        result = pb.simulate(_estimator(args), _law(args), **options)
    elif chosen := [name for name in ("law", "noise", "radius", "lam", "sigma", "stumps") if getattr(args, name)]:
        raise PsiboundError(f"A ready study has its own distribution and estimator, so leave --{chosen[0]} out.")
    elif args.study == "network-average" and (args.csv or options.keys() - {"sizes", "trials", "rng"}):
        raise PsiboundError("This study fits nothing, so it takes only --sizes, --trials and --seed.")
    else:
        result = getattr(pb.studies, args.study.replace("-", "_"))(_loss(args), **options)
    if args.csv:
        result.to_csv(args.csv)
    return result


def _estimator(args: argparse.Namespace) -> Any:
    loss, radius = _loss(args), 1 if args.radius is None and args.lam is None else args.radius
    if not args.stumps:
        return pb.KernelERM(loss, pb.GaussianKernel(0.5 if args.sigma is None else args.sigma), args.lam, radius)
    if args.lam is not None or args.sigma is not None:
        raise PsiboundError("--lam and --sigma are for a kernel, and do not go with --stumps.")
    return pb.HullERM(loss, radius=radius) if loss.is_convex else pb.Boosting(loss, 200, "convex", radius)


def _law(args: argparse.Namespace) -> Any:
    name = (args.law or "circle").lower()
    if name in ("tsybakov", "massart"):
        kind, level = (pb.TsybakovDistribution, 1) if name == "tsybakov" else (pb.MassartDistribution, 0.5)
        return kind(level if args.noise is None else args.noise)
    if args.noise is not None:
        raise PsiboundError("--noise goes with --law tsybakov or --law massart.")
    if name in ("circle", "mixture"):
        return pb.FiniteDistribution.circle() if name == "circle" else pb.GaussianMixture([[-1, 0], [1, 0]])
    if not Path(args.law).exists():
        raise PsiboundError(f"--law is circle, mixture, tsybakov, massart or a file, and there is no {args.law}.")
    if (rows := _points(args.law)).shape[1] < 3:
        raise PsiboundError(f"Each row of {args.law} needs a point's features, then its mass, then its η.")
    return pb.FiniteDistribution(rows[:, :-2], rows[:, -2], rows[:, -1])


def _points(path: str) -> Any:
    import numpy as np

    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        rows = [row for line in text.splitlines() if (row := line.rstrip(",; \t"))] or ["no rows"]
        separator = next((mark for mark in ";\t" if mark in rows[0]), ",")
        return np.loadtxt(rows, delimiter=separator, comments=None, quotechar='"', ndmin=2)
    except (OSError, ValueError) as error:
        raise PsiboundError(
            f"{path} must hold numbers separated by commas, semicolons or tabs, with no header: {error}"
        ) from None


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        result = args.run(args)
        print(result.to_latex() if args.latex else result.to_json() if args.json else result, flush=True)
    except PsiboundError as error:
        print(f"psibound: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:  # the reader, such as head, has seen enough
        sys.stdout = io.StringIO()
    except OSError as error:
        print(f"psibound: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return {True: 0, False: 3, None: 4}[getattr(result, "holds", True)]
