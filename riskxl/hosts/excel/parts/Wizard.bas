Option Explicit
Option Private Module

Public Sub DescribeFunctions()
{% for name, function in functions.items() %}
    DescribeFunction "{{ name }}", {{ function.help | vba }}, Array( _
    {% for _, help in function.arguments %}
        {{ help | vba }}{{ ")" if loop.last else ", _" }}
    {% endfor %}
{% endfor %}
End Sub

Private Sub DescribeFunction(ByVal udf As String, ByVal summary As String, ByVal details As Variant)
    Application.MacroOptions Macro:="'" & ThisWorkbook.Name & "'!" & udf, _
        Description:=summary, Category:="riskxl", ArgumentDescriptions:=details
End Sub
