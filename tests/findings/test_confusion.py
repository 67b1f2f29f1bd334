import numpy as np


def test_sparse_counts_match_a_dense_sum(simulate):
    findings, _ = simulate([0.9, 0.7, 0.5, 0.6], n_items=50, n_classes=5, per_item=2)
    crowd, confusions = findings.crowd, findings.confusions
    dense = np.zeros((4, 5, 5))
    for item, annotator, answer in zip(crowd.item, crowd.annotator, crowd.label, strict=True):
        dense[annotator, :, answer] += np.exp(findings.log_posterior[item])

    np.testing.assert_allclose(confusions.at(*np.indices(dense.shape)), dense, atol=1e-4)
    np.testing.assert_allclose(confusions.seen(*np.indices((4, 5))), dense.sum(2), atol=1e-4)
    np.testing.assert_allclose(confusions.pooled, dense.sum(0), atol=1e-4)
    mistakes = dense * (1 - np.eye(5))
    expected = [divmod(m.argmax(), 5) if m.max() >= 0.5 else None for m in mistakes]
    assert confusions.commonest_mistakes == expected


def test_storage_follows_the_annotations_not_the_classes(simulate):
    findings, _ = simulate([0.8] * 50, n_items=40, n_classes=300)
    assert len(findings.confusions.keys) <= 10 * findings.crowd.n_annotations
