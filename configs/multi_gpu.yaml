# Every GPU of a node. Nothing about the data is particular to DDP; max_tokens is for each GPU.
# For several nodes add --trainer.num_nodes, and see docs/distributed.md.
data:
  train: data/train.{lang}
  src_lang: en
  tgt_lang: de
  vocab: {kind: bpe, size: 32000, shared: true}
  max_tokens: 8192
model:
  width: 512
  layers: 6
  heads: 8
  feedforward: 2048
  learning_rate: 0.001
  warmup_steps: 4000
trainer:
  devices: auto
  strategy: ddp
  precision: bf16-mixed
  max_steps: 100000
  gradient_clip_val: 1.0
  callbacks:
    - class_path: lightning.pytorch.callbacks.ModelCheckpoint
      init_args: {every_n_train_steps: 1000, save_last: true}
