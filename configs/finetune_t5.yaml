# An encoder-decoder, T5-small, on Multi30k (Elliott et al. 2016):
#   python -m examples.finetune fit --config configs/finetune_t5.yaml
# For Marian, mBART, M2M100 or NLLB, change the two names and nothing else.
seed_everything: 0
data:
  train: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/train.{lang}.gz
  val: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/val.{lang}.gz
  test: https://raw.githubusercontent.com/multi30k/dataset/master/data/task1/raw/test_2016_flickr.{lang}.gz
  src_lang: en
  tgt_lang: de
  pretrained: google-t5/t5-small
  max_tokens: 1024
model:
  name: google-t5/t5-small
  learning_rate: 0.0003
trainer:
  max_epochs: 1
  gradient_clip_val: 1.0
