"""Tree layout: metaphors below their parent, metonyms to its right, homonyms side by side.

The terminal, SVG and TikZ renderers all use this layout, each with its own unit and box sizes.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from chainkit.chains.model import Label, Sense, Word

Point = tuple[int, int]


class Spacing(NamedTuple):
    """The gaps of a layout, in the renderer's unit."""

    horizontal: int
    """The gap between horizontally adjacent boxes."""
    vertical: int
    """The gap between a box and its metaphors, and between rows of trees."""
    metonym_gap: int
    """The vertical gap between sibling metonyms."""
    port_offset: Point
    """From a box's top left corner, the x offset of vertical arrows and y offset of horizontal
    ones.
    """


class Rect(NamedTuple):
    """A rectangle. `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int

    def apply_offset(self, x: int, y: int) -> "Rect":
        """Return the rectangle translated by `x` and `y`."""
        return Rect(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def swap_axes(self) -> "Rect":
        """Return the rectangle with x and y exchanged."""
        return Rect(self.top, self.left, self.bottom, self.right)


class Arrow(NamedTuple):
    """A polyline from the border of `parent` to that of `child`. Both are node indices."""

    parent: int
    child: int
    points: tuple[Point, ...]


class LayoutNode(NamedTuple):
    """A sense and its position in the forest."""

    sense: Sense
    depth: int
    parent: int | None
    """The index of the parent node. None for a root, and if an invalid edge is omitted."""


class Layout(NamedTuple):
    """The positions of all boxes and arrows, and their total size."""

    boxes: list[Rect]
    """One rectangle for each node, in the same order."""
    arrows: list[Arrow]
    width: int
    height: int


def build_nodes(word: Word) -> list[LayoutNode]:
    """Return one node for each sense of `word`, in preorder. One edge of each cycle is omitted."""
    nodes: list[LayoutNode] = []
    path: list[int] = []
    for depth, sense in word.walk():
        del path[depth:]
        nodes.append(LayoutNode(sense, depth, path[-1] if path else None))
        path.append(len(nodes) - 1)
    return nodes


def compute_layout(
    nodes: Sequence[LayoutNode], sizes: Sequence[Point], spacing: Spacing, max_width: int
) -> Layout:
    """Position the boxes and route the arrows.

    Args:
        nodes: The result of `build_nodes`.
        sizes: The (width, height) of the box of each node.
        spacing: The gaps between boxes.
        max_width: Rows of metaphors and of trees wrap at this width. A chain of metonyms cannot
            wrap, and may exceed it.
    """
    builder = _LayoutBuilder(nodes, sizes, spacing)
    combined = _Group()
    top = 0
    # Roots without children go last, so that they never push a chain off the screen.
    roots = sorted(builder.get_children(None), key=lambda root: not builder.get_children(root))
    for row in builder.wrap_rows(
        [builder.lay_out_tree(root, max_width) for root in roots], max_width
    ):
        for left, tree in row:
            combined.add_group(tree, left, top)
        top = combined.height + spacing.vertical
    arrows = [
        Arrow(parent, child, points)
        for child, points in sorted(combined.routes.items())
        if (parent := nodes[child].parent) is not None
    ]
    return Layout(
        [combined.boxes[n] for n in range(len(nodes))], arrows, combined.width, combined.height
    )


class _Group:
    """Boxes and their incoming arrow routes, by node index, that are translated together."""

    def __init__(self) -> None:
        self.boxes: dict[int, Rect] = {}
        self.routes: dict[int, tuple[Point, ...]] = {}
        self.width = self.height = 0

    def add_group(self, group: "_Group", x: int = 0, y: int = 0) -> "_Group":
        self.boxes |= {node: box.apply_offset(x, y) for node, box in group.boxes.items()}
        for node, route in group.routes.items():
            self.routes[node] = tuple((px + x, py + y) for px, py in route)
        self.width = max(self.width, group.width + x)
        self.height = max(self.height, group.height + y)
        return self

    @property
    def root(self) -> int:
        return next(iter(self.boxes))

    def get_occupied_rects(self) -> list[Rect]:
        """Return the bounding rectangles of all boxes and route segments."""
        lines = (
            Rect(x1, y1, x2 + 1, y2 + 1)
            for route in self.routes.values()
            for (x1, y1), (x2, y2) in pairwise(route)
        )
        return [*self.boxes.values(), *lines]


class _LayoutBuilder:
    def __init__(
        self, nodes: Sequence[LayoutNode], sizes: Sequence[Point], spacing: Spacing
    ) -> None:
        self.nodes, self.sizes, self.spacing = nodes, sizes, spacing
        self.children: dict[int | None, list[int]] = {}
        for index, node in enumerate(nodes):
            self.children.setdefault(node.parent, []).append(index)

    def get_children(self, node: int | None) -> list[int]:
        return self.children.get(node, [])

    def wrap_rows(self, groups: list[_Group], max_width: int) -> Iterator[list[tuple[int, _Group]]]:
        """Wrap `groups` into rows of at most `max_width`. Each item is (left offset, group)."""
        row: list[tuple[int, _Group]] = []
        left = 0
        for group in groups:
            if row and left + group.width > max_width:
                yield row
                row, left = [], 0
            row.append((left, group))
            left += group.width + self.spacing.horizontal
        if row:
            yield row

    def lay_out_tree(self, node: int, max_width: int) -> _Group:
        """Lay out the subtree of `node`, with `node` in the top left corner."""
        spacing = self.spacing
        box = _Group()
        box.width, box.height = self.sizes[node]
        box.boxes[node] = Rect(0, 0, box.width, box.height)
        metonym_nodes = [
            n for n in self.get_children(node) if self.nodes[n].sense.label is Label.METONYMY
        ]
        metaphor_nodes = [n for n in self.get_children(node) if n not in metonym_nodes]
        if not (metonym_nodes or metaphor_nodes):
            return box
        left, top = box.width + spacing.horizontal, box.height + spacing.vertical
        metonyms = self._lay_out_metonyms(
            [self.lay_out_tree(n, max_width - left) for n in metonym_nodes]
        )
        indent = 2 * spacing.port_offset[0] if len(metaphor_nodes) > 1 else 0
        metaphors = self._lay_out_metaphors(
            [self.lay_out_tree(n, max_width - indent) for n in metaphor_nodes], max_width, indent
        )

        # If the two groups overlap, move the metonyms right if they fit, else the metaphors down.
        metonym_rects = (
            [rect.apply_offset(left, 0) for rect in metonyms.get_occupied_rects()]
            if metaphor_nodes
            else []
        )
        metaphor_rects = (
            [rect.apply_offset(0, top) for rect in metaphors.get_occupied_rects()]
            if metonym_nodes
            else []
        )
        vertical_shift = _compute_clearance(
            metaphor_rects, metonym_rects, max(1, spacing.metonym_gap), spacing.metonym_gap
        )
        horizontal_shift = _compute_clearance(
            [r.swap_axes() for r in metonym_rects], [r.swap_axes() for r in metaphor_rects], 0, 0
        )
        horizontal_shift += (spacing.horizontal + 1) // 2 if horizontal_shift else 0
        if (
            vertical_shift
            and horizontal_shift
            and left + horizontal_shift + metonyms.width <= max_width
        ):
            left += horizontal_shift
        else:
            top += vertical_shift

        group = _Group().add_group(box)
        for children, subgroup, x, y, start in (
            (metonym_nodes, metonyms, left, 0, (box.width, spacing.port_offset[1])),
            (metaphor_nodes, metaphors, 0, top, (spacing.port_offset[0], box.height)),
        ):
            if children:
                group.add_group(subgroup, x, y)
                group.routes |= {child: (start, *group.routes[child]) for child in children}
        return group

    def _lay_out_metonyms(self, trees: list[_Group]) -> _Group:
        """Stack `trees` vertically, and route their arrows along a shared line on the left."""
        port, bus_x = self.spacing.port_offset[1], -((self.spacing.horizontal + 2) // 2)
        column = _Group()
        for tree in trees:
            top = column.height + self.spacing.metonym_gap if column.boxes else 0
            column.add_group(tree, 0, top)
            column.routes[tree.root] = ((bus_x, port), (bus_x, top + port), (0, top + port))
        return column

    def _lay_out_metaphors(self, trees: list[_Group], max_width: int, indent: int) -> _Group:
        """Arrange `trees` in rows. Several rows are indented, to leave space for a shared line."""
        port, bus_y = self.spacing.port_offset[0], -((self.spacing.vertical + 1) // 2)
        rows = list(self.wrap_rows(trees, max_width))
        if len(rows) > 1:
            rows = list(self.wrap_rows(trees, max_width - indent))
        group = _Group()
        for row in rows:
            top = group.height + self.spacing.vertical if group.boxes else 0
            for left, tree in row:
                x = left + (indent if len(rows) > 1 else 0)
                group.add_group(tree, x, top)
                route = (
                    (port, bus_y),
                    (port, top + bus_y),
                    (x + port, top + bus_y),
                    (x + port, top),
                )
                group.routes[tree.root] = route
        return group


def _compute_clearance(
    moving: list[Rect], fixed: list[Rect], horizontal_gap: int, vertical_gap: int
) -> int:
    """Return the downward shift that puts each `moving` rectangle below the `fixed` ones it
    overlaps.
    """
    return max(
        (
            obstacle.bottom + vertical_gap - rect.top
            for rect in moving
            for obstacle in fixed
            if rect.left < obstacle.right + horizontal_gap
            and obstacle.left < rect.right + horizontal_gap
            and obstacle.bottom + vertical_gap > rect.top
        ),
        default=0,
    )
