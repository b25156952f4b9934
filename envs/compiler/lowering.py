"""From the typed statements of a user's function to machine code, through the rules."""

import operator
from typing import Any

from numba import types
from numba.core import cgutils, ir
from numba.core.lowering import Lower

from handaxe.envs.compiler import making, records, reductions, sequences, vectors, views  # noqa: F401
from handaxe.envs.compiler.library import OF_GENERATORS
from handaxe.envs.compiler.refined import (
    ANYWHERE,
    Known,
    Method,
    Refusal,
    Super,
    Value,
    as_vector,
    described,
    plain,
)
from handaxe.envs.compiler.writer import ARENA_USED, INNER_PLACE, WHOLE, Writer


def call(writer: Writer, callee: Value, *values: Value, **keywords: Value) -> Value:
    kind = callee.kind
    if isinstance(kind, Method):
        return writer.apply(kind.function, Value(kind.base, callee.llvm), *values, **keywords)
    if isinstance(kind, Known) and callable(kind.thing):
        return writer.apply(kind.thing, *values, **keywords)
    raise Refusal(f"this cannot be compiled: {described(kind)} cannot be called")


def attribute(writer: Writer, value: Value, name: str) -> Value | None:
    """None leaves it to numba."""
    content = value.kind.type if isinstance(value.kind, types.Optional) else value.kind
    if isinstance(content, records.RecordType | Super):
        return records.read(writer, writer.present(value), name)
    if isinstance(content, types.Array) and content.ndim:
        return vectors.attribute(writer, writer.present(value), name)
    if isinstance(content, types.NumPyRandomGeneratorType) and name in OF_GENERATORS:
        return Value(Method(content, OF_GENERATORS[name]), value.llvm)
    if isinstance(content, Known | Method):
        raise Refusal(f"this cannot be compiled: {described(content)}.{name}, by way of a variable")
    return None


def set_attribute(writer: Writer, target: Value, name: str, value: Value) -> None:
    target = writer.present(target)
    if not isinstance(target.kind, records.RecordType):
        raise Refusal(f"the {name} of {described(target.kind)} cannot be set")
    records.write(writer, target, name, value)


def is_numbas_method(kind: Any) -> bool:
    """As `append` of a list, which numba must see in order to learn what the list holds."""
    return isinstance(kind, types.BoundFunction)


class UsersLower(Lower):  # type: ignore[misc]
    """`metadata` has the `translator`, the refined `kinds`, the user's `function`, and `facts`."""

    _disable_sroa_like_opt = True  # every variable has an address, so that it can be replaced

    def pre_lower(self) -> None:
        super().pre_lower()
        self.kinds, self.facts = self.metadata["kinds"], self.metadata["facts"]
        self.writer = Writer(
            self.metadata["translator"], self.context, self.builder, self.fnargs[-1]
        )
        self.lifetime = self.func_ir.variable_lifetime
        self.labels = {id(block): label for label, block in self.blocks.items()}
        self.marks = {
            loop: cgutils.alloca_once(self.builder, WHOLE)
            for loop in self._loops_that_keep_nothing()
        }

    def _loops_that_keep_nothing(self) -> list[Any]:
        """Those in which no array outlives its round, so that each round can reuse the arena."""
        found = []
        for loop in self.lifetime.cfg.loops().values():
            assigned = set().union(*(self.lifetime.usedefs.defmap[label] for label in loop.body))
            blocks = (self.blocks[label] for label in loop.body)
            fields = {inst.attr for block in blocks for inst in block.find_insts(ir.SetAttr)}
            for name in self.lifetime.livemap[loop.header]:
                kind = self.kinds[name]
                may_change = name in assigned or "list(" in str(kind)
                may_get_a_copy = any(_may_view(kind, field) for field in fields)
                if may_get_a_copy or (may_change and "array(" in str(plain(kind))):
                    break
            else:
                found.append((loop.header, frozenset(loop.entries)))
        return found

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        self.label = self.labels[id(block)]
        for (header, _), mark in self.marks.items():
            if header == self.label:
                self.builder.store(self.builder.load(mark), self.writer.in_frame(ARENA_USED))

    def incref(self, kind: Any, held: Any) -> None:
        self.writer.count("incref", kind, held)

    def decref(self, kind: Any, held: Any) -> None:
        self.writer.count("decref", kind, held)

    def lower_inst(self, statement: Any) -> None:
        builder, writer, self.statement = self.builder, self.writer, statement
        self.metadata["line"] = statement.loc.line
        if not writer.translator.ours and not isinstance(statement, ir.Del):
            program = writer.translator.program
            writer.place = program.numbered(self.metadata["function"], statement.loc.line)
            builder.store(WHOLE(writer.place), writer.in_frame(INNER_PLACE))
        if statement.is_terminator:
            for (_, entries), mark in self.marks.items():
                if self.label in entries:
                    builder.store(builder.load(writer.in_frame(ARENA_USED)), mark)

        if isinstance(statement, ir.SetItem):
            operands = statement.target, statement.index, statement.value
            writer.finish(writer.apply(operator.setitem, *map(self._value, operands)))
        elif isinstance(statement, ir.SetAttr):
            self._set_attribute(statement)
            writer.finish(writer.constant(None))
        else:
            super().lower_inst(statement)
        self.facts |= writer.facts
        writer.facts.clear()

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        result = self._by_rules(expression)
        if result is None:
            return super().lower_expr(kind, expression)
        self.writer.finish(result)
        return self.context.cast(self.builder, result.llvm, plain(result.kind), kind)

    def _value(self, variable: Any) -> Value:
        return Value(self.kinds[variable.name], self.loadvar(variable.name))

    def _by_rules(self, expression: Any) -> Value | None:
        writer, operation = self.writer, expression.op
        if operation in ("binop", "inplace_binop"):
            return writer.apply(
                expression.fn, self._value(expression.lhs), self._value(expression.rhs)
            )
        if operation == "unary":
            return writer.apply(expression.fn, self._value(expression.value))
        if operation == "getiter":
            return writer.apply("getiter", self._value(expression.value))
        if operation == "getitem":
            operands = expression.value, expression.index
            return writer.apply(operator.getitem, *map(self._value, operands))
        if operation == "getattr":
            result = attribute(writer, self._value(expression.value), expression.attr)
        elif operation == "call" and not is_numbas_method(self.kinds[expression.func.name]):
            values = list(map(self._value, expression.args))
            values += writer.items(self._value(expression.vararg)) if expression.vararg else []
            keywords = {name: self._value(variable) for name, variable in expression.kws}
            result = call(writer, self._value(expression.func), *values, **keywords)
        else:
            return None
        for fact in writer.facts:
            if isinstance(fact, tuple) and self._live_views(fact[1]):
                raise Refusal(
                    f"this call replaces {fact[1]} while an earlier view of it may be in use; "
                    "take a .copy() before the call"
                )
        return result

    def _set_attribute(self, statement: Any) -> None:
        """In Python, `me.w = new` leaves an earlier `old = me.w` as it was. So give that a copy."""
        writer, name = self.writer, statement.attr
        target = writer.present(self._value(statement.target))
        field = records.field_view(writer, target, name)
        if field.kind.ndim:
            if self._is_updated_in_place(statement):
                return
            writer.facts["replaces", name] = writer.place
            value = self._value(statement.value)
            with writer.only_if(views.differs(writer, field, value)):
                for variable in self._live_views(name):
                    self._detach(variable, field)
        set_attribute(writer, target, name, self._value(statement.value))

    def _is_updated_in_place(self, statement: Any) -> bool:
        """`me.w += change` ends by assigning the array to itself."""
        block = self.blocks[self.label]
        update = block.find_variable_assignment(statement.value.name)
        return (
            statement.value.is_temp
            and getattr(update and update.value, "op", "") == "inplace_binop"
        )

    def _live_views(self, field: str) -> list[str]:
        """The variables that are read after this statement, and may share memory with a field."""
        live = set().union(
            *(self.lifetime.livemap[label] for label, _ in self.lifetime.cfg.successors(self.label))
        )
        for statement in reversed(self.blocks[self.label].body):
            read = [] if isinstance(statement, ir.Del) else statement.list_vars()
            if isinstance(statement, ir.Assign):
                live.discard(statement.target.name)
                read.remove(statement.target)
            if statement is self.statement:
                break
            live |= {variable.name for variable in read}
        return [name for name in sorted(live) if _may_view(self.kinds[name], field)]

    def _detach(self, variable: str, field: views.View) -> None:
        writer, builder, kind = self.writer, self.builder, self.kinds[variable]
        if not isinstance(kind, types.Array) or kind.layout == "F" or kind.dtype != types.float64:
            raise Refusal(
                f"{field.kind.origin} is replaced while a list, tuple or loop may hold it; "
                f"put a .copy() there, or write {field.kind.origin}[:] = ..."
            )
        old = Value(kind, self.loadvar(variable))
        addresses = [
            builder.ptrtoint(view.data, WHOLE) for view in (views.view_of(writer, old), field)
        ]
        offset = builder.sub(*addresses)
        within = builder.icmp_unsigned("<", offset, builder.mul(field.shape[0], field.strides[0]))
        # The elements of a trait lie apart, with those of other individuals between them.
        in_step = cgutils.is_null(builder, builder.urem(offset, field.strides[-1]))
        with writer.only_if(builder.and_(within, in_step)):
            copy = views.copied(writer, old)
            writer.count("incref", plain(copy.kind), copy.llvm)
            self.storevar(copy.llvm, variable)


def _may_view(kind: Any, field: str) -> bool:
    if isinstance(kind, Method):
        return _may_view(kind.base, field)
    if isinstance(kind, types.BaseTuple):
        return any(_may_view(item, field) for item in kind)
    if isinstance(kind, types.Array):
        return kind.mutable and as_vector(kind).origin in (field, ANYWHERE)
    return "array(float64" in str(kind).replace("readonly array", "")
