"""Habitats: square patches, each with its own type of food, and barren land between them."""

from typing import Annotated, Any

from handaxe.envs import ForagingConfig
from handaxe.envs.foraging.parts import Between, Part, World


class Patches(Part):
    across: Annotated[int, Between(1, 40_000)] = 2  # patches along each side of the grid
    gap: Annotated[int, Between(0, 40_000)] = 0  # barren cells between two patches
    # The chance that a new source has its patch's type, and not the one that the season brings.
    purity: Annotated[float, Between(0, 1)] = 1.0

    def refill(self, source: Any, world: World) -> None:
        down, right = self.patch_at(source.row, world), self.patch_at(source.column, world)
        if down < 0 or right < 0:
            source.allowed = False
        elif world.random() < self.purity:
            # In turn along each row, and so that no patch has the type of the one above it.
            shift = self.across if self.across % world.food_types else 1
            source.food_type = (down * shift + right) % world.food_types

    def patch_at(self, position: int, world: World) -> int:
        """Which patch a row or a column crosses, or -1 if it lies in the gap before the next."""
        patch = position * self.across // world.size
        return patch if (position + self.gap) * self.across // world.size == patch else -1

    def check(self, config: ForagingConfig) -> None:
        if self.across * (self.gap + 1) > config.size:
            raise ValueError(
                f"across={self.across} patches with gap={self.gap} do not fit size={config.size}"
            )
        if self.across == 1 and self.gap == 0:
            raise ValueError("one patch with no gap is no habitat; raise across or gap")
        if self.purity == 0 and self.gap == 0:
            raise ValueError("with purity=0 and no gap it would change nothing")

    def idle_settings(self, config: ForagingConfig) -> dict[str, str]:
        return {"purity": "there is one type of food"} if config.food_types == 1 else {}
