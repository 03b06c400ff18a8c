' Starts Python. The command and the DLL were fixed when the add-in was built: nothing here reads
' a workbook, a configuration file, the environment or the current folder.
' This is a class because a formula can call whatever a standard module declares, and
' XLPyDLLActivateAuto runs any command that it is given.
'
' That declaration and the function XLPy come from xlwings:
'
{{ xlwings.licence }}

#If Win64 Then
Private {{ xlwings.entry_points[64] }}
#Else
Private {{ xlwings.entry_points[32] }}
#End If
Private Declare PtrSafe Function LoadLibraryW Lib "kernel32" (ByVal file As LongPtr) As LongPtr

Private dllIsLoaded As Boolean

{{ xlwings.connection }}

' Ends the server, if there is one. The next XLPy starts another.
Public Sub StopServer()
    Dim unused As Variant, status As Long
    If dllIsLoaded Then status = XLPyDLLActivateAuto(unused, XLPyCommand, -1)
End Sub

Private Function XLPyCommand() As String
    XLPyCommand = {{ command | vba }}
End Function

' Unless it is loaded by its full path first, Windows would look for the DLL in the current folder.
Private Sub XLPyLoadDLL()
    If dllIsLoaded Then Exit Sub
    Dim file As String
#If Win64 Then
    file = {{ dlls[64] | vba }}
#Else
    file = {{ dlls[32] | vba }}
#End If
    If LoadLibraryW(StrPtr(file)) = 0 Then Err.Raise 1000, Description:="Could not load " & file
    dllIsLoaded = True
End Sub
