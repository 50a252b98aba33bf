"""What all groups of settings share."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError, ValidatorFunctionWrapHandler, WrapValidator


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, str_max_length=10_000
    )


def else_refused(advice: str) -> WrapValidator:
    """One message for a value that may take several forms, where pydantic would list its types' names."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(advice) from None

    return WrapValidator(validate)
