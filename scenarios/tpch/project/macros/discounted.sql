{% macro discounted(price, discount) -%}
    cast({{ price }} * (1 - {{ discount }}) as decimal(18, 4))
{%- endmacro %}
