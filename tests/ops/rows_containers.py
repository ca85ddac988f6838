"""Arrays, stacks and optionals have handles, which no row can hold: see test_containers.py."""

ARRAYS = ["", "Close", "Concat", "Gather", "Grad", "Read", "Scatter", "Size", "Split", "Write"]

ELSEWHERE = {
    *[f"TensorArray{name}{version}" for name in ARRAYS for version in ["", "V2", "V3"]],
    *[f"Stack{name}{version}" for name in ["", "Push", "Pop", "Close"] for version in ["", "V2"]],
    *[f"Optional{name}" for name in ["FromValue", "None", "HasValue", "GetValue"]],
    *["TensorArrayGradWithShape", "TensorListScatter", "TensorListScatterV2", "TensorListConcat"],
}
