' The checks of the self-test workbook that need Excel's own object model.
Option Explicit

Private hasRestarted As Boolean

' 1 if the check named by `subject` passes, and 0 if it does not.
Public Function RISKXL_CHECK_EXCEL(ByVal subject As String) As Long
    Select Case subject
        Case "hidden"
            If IsAddinHidden() Then RISKXL_CHECK_EXCEL = 1
        Case "restart"
            If Not hasRestarted Then hasRestarted = RestartServer() ' A restart takes seconds.
            If hasRestarted Then RISKXL_CHECK_EXCEL = 1
    End Select
End Function

Private Function IsAddinHidden() As Boolean
    Dim frame As Object
    For Each frame In Application.Windows
        If frame.Visible And frame.Parent.Name = ThisWorkbook.Name Then Exit Function
    Next frame
    IsAddinHidden = ThisWorkbook.IsAddin
End Function

' Kills the server during a call, handles that as a cell would, and calls again.
Private Function RestartServer() As Boolean
    Dim failure As Variant
    On Error Resume Next
    failure = GetServer().CallUDF("riskxl.hosts.excel.ribbon", "kill_server", Array())
    If Err.Number = 0 Then Exit Function
    failure = TakeLastFailure(Err.Description)
    RestartServer = Not IsError(CallFunction("BAYES_FLIP", Array(0.02, 0.9, 0.05)))
End Function
