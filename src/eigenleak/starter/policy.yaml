# yaml-language-server: $schema=schemas/policy.json
# Over the limit means that the attack finds more than `limit` of the training records, while wrongly picking `fpr`
# of other records.
attack: robust
fpr: 0.01            # 0.001 needs about 3,000 test records
limit: 0.05
illustration: true   # remove this line once the limit is your own
