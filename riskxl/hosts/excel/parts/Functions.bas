' Every argument is Optional here, so that a missing one is refused with a reason.
Option Explicit
{% for name, function in functions.items() if name != why %}
{% set names = function.arguments | map("first") | list %}

Public Function {{ name }}(Optional {{ names | join(", Optional ") }})
    {{ name }} = CallFunction("{{ name }}", Array({{ names | join(", ") }}))
End Function
{% endfor %}

Public Function {{ why }}(ByVal cell As Range)
    {{ why }} = GetReason(cell.Cells(1, 1))
End Function
