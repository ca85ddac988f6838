"""The rarer optimizers' ops change variables, and so cannot be rows. See test_descent.py."""

BOTH = ["AdagradV2", "Ftrl", "FtrlV2", "ProximalAdagrad", "ProximalGradientDescent"]

ELSEWHERE = {
    *[f"{form}{kind}Apply{name}" for name in BOTH for form in ["", "Resource"] for kind in ["", "Sparse"]],
    *["ApplyAdaMax", "ResourceApplyAdaMax", "ResourceApplyAdamWithAmsgrad", "DisableCopyOnRead"],
    *["ResourceApplyKerasMomentum", "ResourceSparseApplyKerasMomentum"],
}
