"""Every kind of fault and of valid change with its forms, and the forms of harmless change."""

from rootcase.scenarios.injector.faults import checks, edits, rows, values
from rootcase.scenarios.injector.site import Form
from rootcase.scenarios.injector.valid import general

DRIFT, CHANGED_CHECK, OUTGROWN_CHECK, TWO = "drift", "changed_check", "outgrown_check", "two_at_once"

FAULTS: dict[str, tuple[Form, ...]] = {
    "duplicates": (rows.exact_copies, rows.copies_under_new_ids, rows.fan_out, rows.overlapping_validity),
    "missing_rows": (rows.missing_period, rows.missing_segment, rows.stopped_feed, rows.lookup_gaps),
    "nulls": (values.null_values, values.null_keys),
    "model": (
        edits.added_filter,
        edits.join_type,
        edits.arithmetic,
        edits.join_key,
        edits.dropped_dedupe,
        edits.changed_filter,
    ),
    "schema": (values.renamed_column, values.json_key, values.retyped_column, values.dropped_column),
    "scale": (
        values.any_factor,
        values.smaller_unit,
        values.any_fraction,
        values.flipped_sign,
        values.larger_unit,
    ),
    "offset": (values.any_offset,),
    "clock": (values.shifted_hours, values.shifted_days, values.shifted_minutes),
    "swap": (values.swapped_columns,),
    "truncation": (values.rounded_number, values.truncated_time, values.capped_number, values.truncated_text),
    "sentinel": (values.sentinel_value, values.sentinel_key),
    "category": (values.overwritten_category, values.respelled_category),
    "key_format": (values.key_case, values.key_padding, values.key_type),
    "macro": (edits.changed_macro,),
    "seed": (edits.seed_value, edits.seed_row_removed, edits.seed_row_repeated),
    DRIFT: (rows.late_rows, rows.skipped_batch, rows.stale_values, rows.withdrawn_rows, rows.repeated_batch),
    CHANGED_CHECK: (checks.tightened_bound, checks.edited_query, checks.shortened_list),
}
VALID: dict[str, tuple[Form, ...]] = {
    "new_value": (general.new_value,),
    "real_rise": (),
    "second_row": (),
    "growth": (),
    "tie": (),
    "history": (general.history_rows,),
    "optional_value": (),
    "closure": (),
    OUTGROWN_CHECK: (
        checks.outgrown_row_count,
        checks.outgrown_date,
        checks.outgrown_maximum,
        checks.outgrown_list,
    ),
}
"""The forms that suit any project. A subject's own forms of a kind take their place."""
KINDS = (*FAULTS, TWO, *VALID)
PAIRED = tuple(kind for kind in FAULTS if kind not in (DRIFT, CHANGED_CHECK))
"""The kinds from which two at once are drawn."""

# An oddity is drawn like a fault, and kept only if no check minds it.
ODDITIES: tuple[Form, ...] = (
    values.null_values,
    values.overwritten_category,
    values.respelled_category,
    values.smaller_unit,
    values.shifted_hours,
    values.added_column,
    rows.exact_copies,
)
HARMLESS_EDITS: tuple[Form, ...] = (edits.extra_column, edits.synonym, edits.comment)
