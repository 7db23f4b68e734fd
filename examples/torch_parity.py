"""Compare softmax, cross-entropy and its gradient with PyTorch's, in float64. Needs `pip install torch`."""

import numpy as np
import torch

import cvxmargin as cm

rng = np.random.default_rng(0)
classes, distributions = rng.integers(5, size=200), rng.dirichlet(np.ones(5), size=200)


def compare(name, ours, theirs):
    theirs = theirs.detach().numpy()
    error = (abs(ours - theirs) / np.maximum(1, abs(theirs))).max()
    print(f"{name:<44}{error:.1e}")
    assert error <= 1e-13


print(f"{'against PyTorch ' + torch.__version__:<44}largest difference")
for size in (1, 1000):
    z = size * rng.normal(size=(200, 5))
    logits = torch.tensor(z, requires_grad=True)
    compare(f"softmax, logits near {size}", cm.softmax(z), torch.nn.functional.softmax(logits, dim=-1))
    compare("  log_softmax", cm.log_softmax(z), torch.nn.functional.log_softmax(logits, dim=-1))
    for kind, target in [("class indices", classes), ("distributions", distributions)]:
        loss = torch.nn.CrossEntropyLoss(reduction="none")(logits, torch.tensor(target))
        compare(f"  cross_entropy, {kind}", cm.cross_entropy(z, target), loss)
        compare("    its gradient", cm.cross_entropy_gradient(z, target), *torch.autograd.grad(loss.sum(), logits))

# PyTorch averages the loss, so its weight decay is 1/(Cm), on the weights alone. One step from our optimum stays put.
X, C = rng.normal(size=(200, 3)), 0.5
solution = cm.solve(cm.SoftmaxProblem(X, classes, C))
W, b = (torch.tensor(part, requires_grad=True) for part in (solution.W, solution.b))
descent = torch.optim.SGD([{"params": [W], "weight_decay": 1 / (C * len(X))}, {"params": [b]}], lr=1)
torch.nn.CrossEntropyLoss()(torch.tensor(X) @ W + b, torch.tensor(classes)).backward()
descent.step()
compare("W after a step of SGD with weight decay", solution.W, W)
