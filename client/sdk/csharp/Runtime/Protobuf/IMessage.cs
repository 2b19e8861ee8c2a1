#nullable enable

namespace Evershard.Protobuf
{
    /// <summary>A protobuf message: a component, an RPC or a table's row. <c>sdk csharp</c> generates them.</summary>
    public interface IMessage
    {
        /// <summary>Its name on the wire.</summary>
        MessageType Type { get; }

        /// <summary>Writes its fields.</summary>
        void Write(Writer writer);

        /// <summary>Reads its fields, over the present ones or, without <paramref name="merge"/>, in their place.</summary>
        void Read(ref Reader reader, bool merge);
    }
}
