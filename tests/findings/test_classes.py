import numpy as np

from idnt_jax.report.tables import classes_table


def test_precision_and_recall_by_hand(findings_of):
    probabilities = [[0.8, 0.1, 0.1], [0.6, 0.3, 0.1], [0.2, 0.7, 0.1]]
    table = classes_table(findings_of([[0], [0], [1]], np.log(probabilities)))
    assert table["count"].tolist() == [2, 1, 0]
    np.testing.assert_allclose(table.expected_precision, [0.7, 0.7, np.nan], rtol=1e-5)
    np.testing.assert_allclose(table.expected_recall, [1.4 / 1.6, 0.7 / 1.1, 0], rtol=1e-5)
