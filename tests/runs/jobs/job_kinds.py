"""The registry rows of the packages in this directory."""

from chainkit.runs.registry import RunKind


def create_kind(name, **fields):
    return RunKind(
        name=name,
        label=name,
        description="a test job",
        train_command=(name, "train"),
        trainer=f"{name}.modeling.train:train_model",
        supports_distributed=True,
        **fields,
    )


JOB_KINDS = {
    kind.name: kind
    for kind in (
        create_kind(
            "counter",
            predictor="counter.modeling.train:create_predictor",
            summary_metrics=("ulas",),
        ),
        create_kind("sharded"),
        create_kind("toy"),
    )
}
