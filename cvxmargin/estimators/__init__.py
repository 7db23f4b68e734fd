"""scikit-learn estimators whose every fit is a checked optimum."""

from .pairs import NuSVMClassifier, SVMClassifier
from .scores import MulticlassSVMClassifier, SoftmaxClassifier
from .single import NuSVMRegressor, OneClassSVM, SVMRegressor

__all__ = [
    "MulticlassSVMClassifier",
    "NuSVMClassifier",
    "NuSVMRegressor",
    "OneClassSVM",
    "SVMClassifier",
    "SVMRegressor",
    "SoftmaxClassifier",
]
