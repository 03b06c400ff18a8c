' The ribbon's callbacks. Each takes a control, which no formula can supply, and the rest of the
' ribbon's code is in a class, which no formula can call: a workbook must not get to write files.
Option Explicit
Option Private Module

Public Sub OnAction(ByVal control As IRibbonControl)
    Dim host As New MenuHost
    host.RunAction control.Tag
End Sub

Public Sub OnMend(ByVal control As IRibbonControl)
    Dim host As New MenuHost
    host.MendLinks
End Sub
