"""`Loss`: a margin loss, read from any spelling, with what can be derived from its formula."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

import sympy as sp
from sympy import Expr, oo
from sympy.logic.boolalg import Boolean

from ..certified.cases import Tree, by_cases, cases, check, condition_for, requirement, same_number, values
from ..certified.elementary import symbols_of
from ..certified.regions import Region, explore
from ..certified.signs import Domain
from ..certified.tidy import tidy
from ..errors import PsiboundError, Undecided
from ..notation import canonical_name, read, read_assumptions, read_number
from ..notation.printing import text
from ..notation.symbolic import rebuild
from ..result import Equation, Maths, Result, Row, formula, listed, row
from ..symbols import alpha
from ..verdict import condition_row, truth
from . import properties
from .normal_form import NormalForm, value_at
from .reading import Reading, read_loss

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from ..certified.floats import Floats

Value = TypeVar("Value")
_UNEVALUATED = (sp.Max, sp.Min, sp.Abs, sp.sign, sp.Piecewise)
PHI = Maths("φ(α)", r"\varphi(\alpha)")


class Loss(Result):
    """A loss φ of the margin α = y f(x).

    Parameters
    ----------
    spec : str, SymPy expression, function or Loss
        A formula in Python, LaTeX or plain maths, a function of one number, or a name from `CATALOGUE`.
    var : str, optional
        The name of the variable, where the formula does not make it clear.
    on : {"margin", "slack", "probability"}, optional
        What the variable stands for: y f(x), 1 - y f(x), or the true class's probability under the logistic link.
    assume : str or list of str, optional
        What is known of the parameters, such as ``"0 <= s <= 1"``. Those not mentioned are positive.
    name : str, optional
        What to call the loss in print.

    Examples
    --------
    >>> import psibound as pb
    >>> loss = pb.Loss(r"(1 - z)_+^2")
    >>> loss([-1, 0.5, 2])
    array([4.  , 0.25, 0.  ])
    >>> loss.is_convex, loss.lipschitz(bound=3)
    (True, 8)
    """

    _reading: Reading
    _forms: dict[tuple[Any, ...], NormalForm]

    def __init__(
        self, spec: Any, var: Any = None, on: str | None = None, assume: Any = None, name: str | None = None
    ) -> None:
        if not isinstance(spec, Loss):
            self._adopt(read_loss(spec, var, on, assume), name)
        elif var is not None or on is not None:
            raise PsiboundError("var= and on= say how to read a formula, and this Loss has been read already.")
        elif assume is None:
            self.__dict__.update(spec.__dict__, _reading=replace(spec._reading, name=name or spec.name))
        else:
            self._adopt(_assuming(spec._reading, assume), name)

    def _adopt(self, reading: Reading, name: str | None = None) -> Loss:
        self.__dict__.update(_reading=replace(reading, name=str(name) if name else reading.name), _forms={})
        check(self._validity)
        if reading.maybe_slack and self._decide(properties.never_falls):
            raise PsiboundError(
                f"The loss never falls as {reading.variable} grows, so {reading.variable} may be the slack 1 - y f(x) "
                'and not the margin. Say which, with on="slack" or on="margin".'
            )
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (replace(self._reading, expr=alpha), _as_tuples(self.expr))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Loss) and self._reading == other._reading

    def __hash__(self) -> int:
        return hash(self._reading)

    @property
    def expr(self) -> Expr:
        """The formula, in the margin `alpha`."""
        return self._reading.expr

    @property
    def name(self) -> str | None:
        return self._reading.name

    @property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        return tuple(symbol for _, symbol in self._reading.parameters)

    @cached_property
    def assumptions(self) -> tuple[Boolean, ...]:
        """What is assumed of the parameters, and what more they need for the loss to be a real number."""
        needed = requirement(self._validity)
        return (*self._reading.assumptions, *(() if needed is sp.true else (needed,)))

    def form(self, region: Region) -> NormalForm:
        """The normal form throughout a region of the parameters."""
        if region.key not in self._forms:
            self._forms[region.key] = NormalForm.of(self.expr, region)
        return self._forms[region.key]

    def explore(self, task: Callable[[Region], Value], others: Sequence[sp.Symbol] = ()) -> Tree[Value]:
        """The outcome of a task for all values of the parameters, and of other symbols, which are positive."""
        extra = [symbol for symbol in others if symbol not in self.parameters]
        positive = [sp.Gt(symbol, 0, evaluate=False) for symbol in extra]
        return explore(task, [*self.parameters, *extra], [*self._reading.assumptions, *positive])

    @cached_property
    def _validity(self) -> Tree[NormalForm]:
        tree = self.explore(self.form)
        if not self.parameters:
            values(tree)
        return tree

    def _decide(self, question: Callable[[NormalForm], bool]) -> bool | None:
        try:
            answers = set(values(self.explore(lambda region: question(self.form(region)))))
        except Undecided:
            return None
        return answers.pop() if len(answers) == 1 else None

    @cached_property
    def is_convex(self) -> bool | None:
        """True or False if that is proved for all values of the parameters, and else None."""
        return truth(self.convex_if)

    @cached_property
    def convex_if(self) -> Boolean | None:
        """The condition on the parameters under which the loss is convex, or None if it is undecided."""
        try:
            return condition_for(self.explore(lambda region: properties.is_convex(self.form(region))))
        except Undecided:
            return None

    def _exactly(self, task: Callable[[NormalForm, Expr], Expr], argument: Expr) -> Expr:
        def run(region: Region) -> Expr:
            return tidy(task(self.form(region), region.fix(argument)), region.sample)

        return by_cases(cases(self.explore(run, sorted(symbols_of(argument), key=str)), same_number))

    def slopes(self, margin: Any = 0) -> tuple[Expr, Expr]:
        """The exact left and right derivatives at a margin. They are infinite across a jump."""
        point = self._quantity(margin)
        left = self._exactly(lambda form, at: properties.slopes(form, at)[0], point)
        return left, self._exactly(lambda form, at: properties.slopes(form, at)[1], point)

    def lipschitz(self, bound: Any = None) -> Expr:
        """The least Lipschitz constant on [-bound, bound], or on the whole line. The bound may be a symbol."""

        def task(form: NormalForm, reach: Expr) -> Expr:
            if form.domain.compare(reach, sp.S.Zero) <= 0:
                raise PsiboundError(f"The bound must be positive, and it is {text(reach)}.")
            return properties.lipschitz(form, -reach, reach)

        return self._exactly(task, oo if bound is None or bound == oo else self._quantity(bound))

    def _quantity(self, spec: Any) -> Expr:
        """A number, or a formula in the parameters and in new symbols."""
        if not isinstance(spec, str | sp.Basic) or not symbols_of(expr := read(spec).expr):
            return exact(spec)
        return rebuild(expr, {sp.Symbol(canonical_name(name), real=True): p for name, p in self._reading.parameters})

    def subs(self, **given: Any) -> Loss:
        """The loss at given values of some parameters. Values outside the assumptions are refused."""
        numbers = {_parameter(self._reading, name): exact(value) for name, value in given.items()}
        left = []
        for assumption in self._reading.assumptions:
            if symbols_of(assumption) - set(numbers):
                left.append(rebuild(assumption, numbers))
            elif not Region(fixed=numbers).holds(assumption):
                shown = ", ".join(f"{text(symbol)} = {text(number)}" for symbol, number in numbers.items())
                raise PsiboundError(f"{shown} is outside the assumption {text(assumption)}. Widen it with assume=.")
        rest = tuple(pair for pair in self._reading.parameters if pair[1] not in numbers)
        return _from_reading(
            replace(self._reading, expr=rebuild(self.expr, numbers), parameters=rest, assumptions=tuple(left))
        )

    def require_values(self) -> None:
        if self.parameters:
            example = ", ".join(f"{name}=..." for name, _ in self._reading.parameters)
            raise PsiboundError(f"Numbers need a value for each parameter. Give them first, with .subs({example}).")

    @property
    def fixed_form(self) -> NormalForm:
        """The normal form of a loss that has no parameters left."""
        self.require_values()
        return self.form(Region())

    def __call__(self, margins: ArrayLike) -> Floats | float:
        """φ at each margin, to a relative 1e-13; infinite only where the true value is too large for a float."""
        return self.derivative(margins, order=0)

    def derivative(self, margins: ArrayLike, order: int = 1, side: str = "right") -> Floats | float:
        """φ′ or φ″ at each margin. At a breakpoint it is the limit from the given side."""
        from ..certified.floats import as_floats, elementwise
        from .floats import evaluate

        if order not in (0, 1, 2) or side not in ("left", "right"):
            raise PsiboundError('order must be 0, 1 or 2, and side must be "left" or "right".')
        function = partial(evaluate, self.fixed_form, order, 1 if side == "right" else -1)
        return elementwise(function, as_floats(margins, "Margins"))

    def heading(self, assumptions: Sequence[Boolean] | None = None) -> list[Row]:
        """What was understood: the rows that open every result on this loss."""
        reading, assumptions = self._reading, self.assumptions if assumptions is None else assumptions
        rows = [row("name", self.name)] if self.name else []
        rows.append(formula("loss", PHI, self.expr))
        if reading.on != "margin":
            meaning = 1 - alpha if reading.on == "slack" else 1 / (1 + sp.exp(-alpha))
            variable = sp.Symbol(reading.variable)
            rows.append(row("read with", Equation(variable, meaning), f", the {reading.on} at margin ", alpha))
        elif reading.variable not in ("alpha", "") and not self.name:
            rows.append(row("read with", f"{reading.variable} as the margin ", alpha))
        if renamed := [(typed, symbol) for typed, symbol in reading.parameters if canonical_name(typed) != symbol.name]:
            rows.append(row("renamed", *[p for typed, s in renamed for p in (", ", f"your {typed} is ", s)][1:]))
        if assumptions:
            rows.append(row("assuming", *listed(assumptions), data=list(assumptions)))
        return rows

    def rows(self) -> list[Row]:
        return [*self.heading(), condition_row("convex", self.convex_if)]


def exact(value: Any) -> Expr:
    """A real constant, in primitives."""
    number = read_number(value)
    return number if number.is_Rational else value_at(number, sp.S.Zero, Domain())


def _from_reading(reading: Reading) -> Loss:
    return Loss.__new__(Loss)._adopt(reading)


def _parameter(reading: Reading, name: str) -> sp.Symbol:
    """The parameter of a name, as it was typed or as it is shown."""
    for typed, symbol in reading.parameters:
        if canonical_name(name) in (canonical_name(typed), symbol.name):
            return symbol
    have = ", ".join(typed for typed, _ in reading.parameters) or "none"
    raise PsiboundError(f"The loss has no parameter {name}. Its parameters: {have}.")


def _assuming(reading: Reading, assume: Any) -> Reading:
    """New assumptions replace the old ones that are about the same parameters alone."""
    given = read_assumptions(assume)
    symbols = {sp.Symbol(name, real=True): _parameter(reading, name) for name in given.names}
    kept = [old for old in reading.assumptions if not symbols_of(old) <= set(symbols.values())]
    return replace(reading, assumptions=(*kept, *(rebuild(relation, symbols) for relation in given.relations)))


def _as_tuples(expr: sp.Basic) -> Any:
    """Unpickled as it is, an expression would be evaluated anew, which is slow for maxima and cases."""
    return (expr.func, *map(_as_tuples, expr.args)) if expr.has(*_UNEVALUATED) else expr


def _unpickled(reading: Reading, tuples: Any) -> Loss:
    def restored(node: Any) -> sp.Basic:
        if not isinstance(node, tuple):
            return node
        function, *arguments = node
        options = {"evaluate": False} if issubclass(function, Expr | sp.Rel) else {}
        return function(*map(restored, arguments), **options)

    return _from_reading(replace(reading, expr=restored(tuples)))
