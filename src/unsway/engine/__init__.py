"""Stock transformers models, with sequences laid out as prefix trees for sampling, scoring and training."""
