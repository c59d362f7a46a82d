"""The kinds of model that a `Forecaster` blends. `base.Member` says what each must do."""
