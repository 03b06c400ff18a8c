' Keeps the reason for each cell's error, for as long as the cell has that formula and that error.
Option Explicit
Option Private Module

Private Const UNKNOWN As String = {{ unknown | vba }}
Private reasonsByKey As New Collection

Public Sub StoreReason(ByVal errorValue As Variant, ByVal reason As String)
    Dim key As String
    On Error Resume Next ' There may be no calling cell, or no earlier reason to remove.
    key = BuildKey(Application.Caller.Cells(1, 1), errorValue)
    reasonsByKey.Remove key
    reasonsByKey.Add reason, key
End Sub

Public Function GetReason(ByVal cell As Range) As String
    Dim anchor As Object
    If Not IsError(cell.Value2) Then Exit Function
    GetReason = UNKNOWN
    Set anchor = cell
    On Error Resume Next ' Few cells are part of an array, and old Excel has no spills.
    Set anchor = anchor.CurrentArray.Cells(1, 1)
    Set anchor = anchor.SpillParent
    If anchor Is Nothing Then Set anchor = cell
    GetReason = reasonsByKey(BuildKey(anchor, cell.Value2))
End Function

' The reason for a propagated error, prefixed with the address of its origin.
Public Function TraceReason(ByVal origin As Range) As String
    TraceReason = GetReason(origin)
    If Not TraceReason Like "'*'![A-Z]*#: *" Then
        TraceReason = "'" & origin.Worksheet.Name & "'!" & origin.Address(False, False) & _
            ": " & TraceReason
    End If
End Function

Private Function BuildKey(ByVal cell As Range, ByVal errorValue As Variant) As String
    BuildKey = cell.Address(External:=True) & CStr(errorValue) & cell.Formula
End Function
