# yaml-language-server: $schema=../schemas/policy.json
# A model is over the limit when the attack finds more than `limit` of its training records while wrongly picking
# `fpr` of other records. These are the defaults. 0.015 is the paper's threshold: an illustration, not advice.
attack: robust
fpr: 0.001      # or 0.01, which needs fewer test records
limit: 0.015
illustration: true   # remove this line once the limit is your facility's own
