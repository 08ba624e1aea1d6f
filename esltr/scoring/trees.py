"""Regression trees in XGBoost's dump form, which is also the form that the plugin takes."""

import math
from collections.abc import Iterator, Mapping, Sequence

from esltr.core.files import Json

type Tree = Json
"""A leaf, `{leaf, cover}`, or a split, `{split, split_condition, children, cover}`.

A value below `split_condition`, in float32, goes to the first child. `cover` is the training weight that
reached the node, which only explanations use.
"""

_ROOT_PARENT = 2**31 - 1


def nodes(tree: Tree) -> Iterator[Tree]:
    yield tree
    for child in tree.get("children", ()):
        yield from nodes(child)


def offset_tree(trees: Sequence[Tree]) -> Tree:
    """One leaf that lifts every score to at least 1, above all hits outside the rescore window."""
    lowest = sum(min(node["leaf"] for node in nodes(tree) if "leaf" in node) for tree in trees)
    return {"leaf": float(math.ceil(-lowest) + 1), "cover": 1.0}


def to_plugin(tree: Tree) -> Json:
    """With the node ids, `depth` and `missing` that the plugin's parsers ask for, and nothing else."""
    ids = {id(node): number for number, node in enumerate(nodes(tree))}

    def convert(node: Tree, depth: int) -> Json:
        if "leaf" in node:
            return {"nodeid": ids[id(node)], "leaf": node["leaf"]}
        yes, no = (ids[id(child)] for child in node["children"])
        return {
            "nodeid": ids[id(node)],
            "depth": depth,
            "split": node["split"],
            "split_condition": node["split_condition"],
            "yes": yes,
            "no": no,
            "missing": no,
            "children": [convert(child, depth + 1) for child in node["children"]],
        }

    return convert(tree, 0)


def from_dump(node: Json, names: Mapping[str, str] = {}) -> Tree:
    """A tree of `Booster.get_dump(dump_format="json")`, with features renamed by `names`.

    Without statistics, each leaf weighs the same.
    """
    if "leaf" in node:
        return {"leaf": float(node["leaf"]), "cover": float(node.get("cover") or 1)}
    by_id = {child["nodeid"]: child for child in node["children"]}
    children = [from_dump(by_id[node[branch]], names) for branch in ("yes", "no")]
    return split(names.get(node["split"], node["split"]), float(node["split_condition"]), children)


def split(feature: str, threshold: float, children: list[Tree]) -> Tree:
    cover = children[0]["cover"] + children[1]["cover"]
    return {"split": feature, "split_condition": threshold, "children": children, "cover": cover}


def to_xgboost(trees: Sequence[Tree], features: Sequence[str]) -> Json:
    """XGBoost's own model format, for a booster that sums these trees over columns in this order."""
    column = {name: number for number, name in enumerate(features)}
    model = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
        "iteration_indptr": list(range(len(trees) + 1)),
        "tree_info": [0] * len(trees),
        "trees": [{"id": number, **_arrays(tree, column)} for number, tree in enumerate(trees)],
    }
    shape = {"base_score": "[0E0]", "num_class": "0", "num_feature": str(len(features)), "num_target": "1"}
    return {
        "version": [3, 2, 0],
        "learner": {
            "attributes": {},
            "gradient_booster": {"name": "gbtree", "model": model},
            "learner_model_param": shape,
            "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
        },
    }


def _arrays(tree: Tree, column: dict[str, int]) -> Json:
    # XGBoost takes the right child to come just after the left, so nodes are numbered level by level.
    order, parents, lefts = [tree], [_ROOT_PARENT], []
    for number, node in enumerate(order):
        children = node.get("children", [])
        lefts.append(len(order) if children else -1)
        order += children
        parents += [number] * len(children)
    values = [node.get("split_condition", node.get("leaf")) for node in order]
    size = len(order)
    return {
        "tree_param": {"num_feature": str(len(column)), "num_nodes": str(size), "size_leaf_vector": "1"},
        "left_children": lefts,
        "right_children": [left + 1 if left > 0 else -1 for left in lefts],
        "parents": parents,
        "split_indices": [column[node["split"]] if "split" in node else 0 for node in order],
        "split_conditions": values,
        "base_weights": values,
        "sum_hessian": [node["cover"] for node in order],
        "loss_changes": [0.0] * size,
        "default_left": [0] * size,
        "split_type": [0] * size,
        **{f"categories{part}": [] for part in ("", "_nodes", "_segments", "_sizes")},
    }
