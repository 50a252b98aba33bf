"""The product's words as frozen values, and the step function. Knows no clock, database or HTTP."""
