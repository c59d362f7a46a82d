activation: ReLU
batch_norm: false
dropout: 0.0
expansion_coefficient_dim: 32
generic_architecture: true
input_chunk_length: 18
input_dim: 1
layer_widths:
- 64
- 64
- 64
likelihood: !!python/object:darts.utils.likelihood_models.torch.QuantileRegression
  _likelihood_type: !!python/object/apply:darts.utils.likelihood_models.base.LikelihoodType
  - quantile
  _median_idx: 3
  _parameter_names:
  - q0.025
  - q0.100
  - q0.250
  - q0.500
  - q0.750
  - q0.900
  - q0.975
  first: false
  ignore_attrs_equality:
  - _likelihood_type
  - _parameter_names
  - ignore_attrs_equality
  - _median_idx
  - first
  - quantiles_tensor
  prior_strength: 1.0
  quantiles:
  - 0.025
  - 0.1
  - 0.25
  - 0.5
  - 0.75
  - 0.9
  - 0.975
  quantiles_tensor: !!python/object/apply:torch._utils._rebuild_tensor_v2
  - !!python/object/apply:torch.storage._load_from_bytes
    - !!binary |
      gAKKCmz8nEb5IGqoUBkugAJN6QMugAJ9cQAoWBAAAABwcm90b2NvbF92ZXJzaW9ucQFN6QNYDQAA
      AGxpdHRsZV9lbmRpYW5xAohYCgAAAHR5cGVfc2l6ZXNxA31xBChYBQAAAHNob3J0cQVLAlgDAAAA
      aW50cQZLBFgEAAAAbG9uZ3EHSwR1dS6AAihYBwAAAHN0b3JhZ2VxAGN0b3JjaApGbG9hdFN0b3Jh
      Z2UKcQFYDgAAADk0MDA5ODY4MDQ0OTEycQJYAwAAAGNwdXEDSwdOdHEEUS6AAl1xAFgOAAAAOTQw
      MDk4NjgwNDQ5MTJxAWEuBwAAAAAAAADNzMw8zczMPQAAgD4AAAA/AABAP2ZmZj+amXk/
  - 0
  - !!python/tuple
    - 7
  - !!python/tuple
    - 1
  - false
  - !!python/object/apply:collections.OrderedDict
    - []
lr_scheduler_cls: null
lr_scheduler_kwargs: null
nr_params: 7
num_blocks: 1
num_layers: 2
num_stacks: 3
optimizer_cls: !!python/name:torch.optim.adam.Adam ''
optimizer_kwargs: null
output_chunk_length: 4
output_chunk_shift: 0
output_dim: 1
train_sample_shape:
  future_covariates: null
  future_target: !!python/tuple
  - 4
  - 1
  historic_future_covariates: null
  past_covariates: null
  past_target: !!python/tuple
  - 18
  - 1
  static_covariates: null
trend_polynomial_degree: 2
use_reversible_instance_norm: true
