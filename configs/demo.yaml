# What `make demo` runs, on the synthetic corpus that examples/demo.py writes.
data:
  train: runs/demo/toy.{lang}
  src_lang: en
  tgt_lang: de
  val: 100
  test: 200
  vocab: {kind: bpe, shared: true}
  max_length: 64
  max_tokens: 512
model:
  width: 64
  layers: 2
  feedforward: 128
  dropout: 0.0
  learning_rate: 0.006
  warmup_steps: 100
  decay_steps: 1500
trainer:
  max_steps: 1500
  gradient_clip_val: 1.0
  default_root_dir: runs/demo
