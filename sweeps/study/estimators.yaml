# yaml-language-server: $schema=../../schemas/sweep.json
# Trees, forests, boosting and linear models. They have no spectra, and teach the screen their losses.
name: study-estimators
dataset: ../../configs/datasets/study.yaml
shadows: 24
design: folds
crosscheck: false
sample: 18
grid:
  train_fraction: [0.25, 0.5, 1]
  model:
    - "sklearn.ensemble:RandomForestClassifier(n_estimators=20, min_samples_leaf=1)"
    - "sklearn.ensemble:RandomForestClassifier(n_estimators=20, min_samples_leaf=3)"
    - "sklearn.ensemble:RandomForestClassifier(n_estimators=20, min_samples_leaf=10)"
    - "sklearn.ensemble:RandomForestClassifier(n_estimators=20, min_samples_leaf=30)"
    - "sklearn.ensemble:RandomForestClassifier(n_estimators=20, min_samples_leaf=100)"
    - "sklearn.ensemble:ExtraTreesClassifier(n_estimators=20, min_samples_leaf=1)"
    - "sklearn.ensemble:ExtraTreesClassifier(n_estimators=20, min_samples_leaf=10)"
    - "sklearn.ensemble:ExtraTreesClassifier(n_estimators=20, min_samples_leaf=50)"
    - "xgboost:XGBClassifier(n_estimators=10, max_depth=2, max_bin=32)"
    - "xgboost:XGBClassifier(n_estimators=20, max_depth=3, max_bin=32)"
    - "xgboost:XGBClassifier(n_estimators=15, max_depth=6, max_bin=32)"
    - "sklearn.tree:DecisionTreeClassifier(min_samples_leaf=1, max_features=0.5)"
    - "sklearn.tree:DecisionTreeClassifier(min_samples_leaf=20, max_features=0.5)"
    - "sklearn.tree:DecisionTreeClassifier(min_samples_leaf=100, max_features=0.5)"
    - "sklearn.linear_model:LogisticRegression(C=0.1, max_iter=60)"
    - "sklearn.linear_model:LogisticRegression(C=10, max_iter=60)"
    - "sklearn.discriminant_analysis:LinearDiscriminantAnalysis(solver='lsqr', shrinkage=0.1)"
