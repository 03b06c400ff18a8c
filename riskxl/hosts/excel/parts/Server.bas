' The connection to xlwings' COM server.
Option Explicit
Option Private Module

Private Const SECONDS_BETWEEN_STARTS As Long = 10
Private connection As New Launcher
Private startError As String
Private startFailedAt As Date

' After a failed start, the other cells of a recalculation fail at once and do not each try again.
Public Function GetServer() As Object
    If (Now - startFailedAt) * 86400 >= SECONDS_BETWEEN_STARTS Then startError = ""
    If startError <> "" Then Err.Raise 1000, Description:=startError
    On Error GoTo failed
    Set GetServer = connection.XLPy
    Exit Function
failed:
    startError = Err.Description
    startFailedAt = Now
    Err.Raise 1000, Description:=startError
End Function

' The error value and the reason of the call that has just failed with the VBA error `description`.
Public Function TakeLastFailure(ByVal description As String) As Variant
    Dim failure As Variant
    TakeLastFailure = Array("#VALUE!", {{ no_result | vba }} & " (" & description & ")")
    On Error GoTo unreachable
    failure = GetServer().CallUDF("riskxl.hosts.excel.ribbon", "take_failure", Array())
    If IsArray(failure) Then
        TakeLastFailure = Array(failure(LBound(failure)), failure(UBound(failure)))
    End If
    Exit Function
unreachable:
    ' The DLL restarts a dead server only after one particular RPC error, so it is told to.
    connection.StopServer
End Function
