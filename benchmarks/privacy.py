"""What the runs of `sweeps/dp.yaml` show: leakage beside its bound, and how well the spectra rank it at each noise.

Run that sweep, and then `python -m benchmarks.privacy` in the same folder.
"""

import pandas as pd

import eigenleak
from benchmarks.output import print_header, print_row

TPR, BOUND, AUC = "cohort_pooled_tpr_at_fpr_0.01", "dp_bound_tpr_at_fpr_0.01", "combined_auc"
PREDICTORS = ("ww_alpha", "ww_log_alpha_norm", "ww_log_spectral_norm", "ww_stable_rank", "loss_gap")


def main() -> None:
    runs = eigenleak.load_runs("dp").query("excluded == ''")
    cohorts = runs.groupby("cohort").mean(numeric_only=True)
    print_header("Noise", "Epsilon", "Accuracy", "Highest TPR", "AUC", *(f"`{name}`" for name in PREDICTORS))
    for noise, own in cohorts.groupby("dp_noise_multiplier", dropna=False):
        epsilon = (
            "" if own["dp_epsilon"].isna().all() else "{:.1f} to {:.1f}".format(*own["dp_epsilon"].quantile([0, 1]))
        )
        figures = f"{own['test_accuracy'].max():.3f}", f"{own[TPR].max():.2%}", f"{own[AUC].max():.3f}"
        ranks = (f"{own[name].corr(own[AUC], method='spearman'):.2f}" for name in PREDICTORS)
        print_row("no DP" if pd.isna(noise) else noise, epsilon, *figures, *ranks)
    bounded = runs.dropna(subset=BOUND)
    for fpr in (0.001, 0.01):
        lowest = bounded.filter(regex=rf"tpr_at_fpr_{fpr}_low$").max(axis=1) / bounded[f"dp_bound_tpr_at_fpr_{fpr}"]
        print(f"At FPR {fpr}, the highest lower bound of {len(bounded)} models is {lowest.max():.2f} of its DP bound.")


if __name__ == "__main__":
    main()
