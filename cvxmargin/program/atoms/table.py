"""The one table of atoms. A new atom is one entry."""

from collections.abc import Callable
from dataclasses import dataclass

from ..trees import Expression, kind
from . import forms


@dataclass(frozen=True)
class Atom:
    """What is known of one atom."""

    form: Callable[..., forms.Form] | None = None


ATOMS = {
    "abs": Atom(forms.absolute),
    "maximum": Atom(forms.maximum),
    "minimum": Atom(forms.minimum),
    "max": Atom(forms.largest),
    "min": Atom(forms.smallest),
    "norm1": Atom(forms.norm1),
    "norm_inf": Atom(forms.norm_inf),
    "sum_largest": Atom(forms.sum_largest),
    "cummax": Atom(forms.cummax),
    "dotsort": Atom(forms.dotsort),
    "HuberAtom": Atom(forms.huber),
    "Power": Atom(forms.power),
    "quad_over_lin": Atom(forms.quad_over_lin),
    "QuadForm": Atom(forms.quad_form),
}


def entry(node: Expression) -> Atom:
    """What is known of a node's atom, which may be nothing."""
    return ATOMS.get(kind(node), Atom())
