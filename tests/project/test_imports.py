"""The shape of the package's imports, beyond the layers that import-linter holds."""

import grimp
import numpy as np
from scipy.sparse.csgraph import connected_components


def test_no_import_cycle_has_more_than_three_modules():
    """Imports inside functions, and those only for type checking, count too."""
    graph = grimp.build_graph("s2sad", cache_dir=None)
    modules = np.array(sorted(graph.modules))
    imports = [np.isin(modules, [*graph.find_modules_directly_imported_by(m)]) for m in modules]
    count, labels = connected_components(np.array(imports), connection="strong")
    cycles = (modules[labels == label].tolist() for label in range(count))
    assert [cycle for cycle in cycles if len(cycle) > 3] == []
